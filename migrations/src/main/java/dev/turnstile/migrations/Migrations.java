package dev.turnstile.migrations;

import static java.util.Objects.requireNonNull;

import javax.sql.DataSource;
import org.flywaydb.core.Flyway;
import org.flywaydb.core.api.configuration.FluentConfiguration;
import org.flywaydb.database.postgresql.PostgreSQLConfigurationExtension;

/** Creates and upgrades schema {@code turnstile}, which has a history table of its own. */
public final class Migrations {
  private Migrations() {}

  /**
   * Brings the schema up to date. Several processes may call this at once, and a pool of one
   * connection is enough. It takes a session lock, so it must not pass through a pooler in
   * transaction mode.
   *
   * @return the number of migrations that this call applied
   */
  public static int migrate(DataSource dataSource) {
    FluentConfiguration flyway =
        Flyway.configure(Migrations.class.getClassLoader())
            .dataSource(requireNonNull(dataSource, "dataSource"))
            .schemas("turnstile")
            .table("schema_history")
            .locations("classpath:dev/turnstile/migrations")
            .failOnMissingLocations(true)
            .placeholderReplacement(false);
    // Flyway's transactional lock needs a second connection.
    flyway
        .getConfigurationExtension(PostgreSQLConfigurationExtension.class)
        .setTransactionalLock(false);
    return flyway.load().migrate().migrationsExecuted;
  }
}
