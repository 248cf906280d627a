package dev.turnstile.cli;

import dev.turnstile.migrations.Migrations;
import java.sql.SQLException;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "migrate", description = "Creates or upgrades schema turnstile.")
final class Migrate extends Subcommand implements Runnable {
  @Option(
      names = "--sql",
      arity = "0..1",
      fallbackValue = "0",
      paramLabel = "AFTER_VERSION",
      description = "Only print the SQL. It needs no database.")
  @Nullable Integer sqlAfter;

  @Override
  public void run() {
    if (sqlAfter != null) {
      Output.OUT.println(Migrations.sql(sqlAfter));
      return;
    }
    try {
      Output.message(
          "Schema turnstile is up to date. Migrations applied: "
              + Migrations.migrate(main.database.connect()));
    } catch (IllegalStateException e) {
      boolean denied =
          Stream.<Throwable>iterate(e, Objects::nonNull, Throwable::getCause)
              .anyMatch(
                  cause -> cause instanceof SQLException sql && "42501".equals(sql.getSQLState()));
      throw !denied
          ? e
          : new Failure(
              Failure.ERROR,
              "This role may not create or change schema turnstile. Migrate as the schema's"
                  + " owner, or for a first migration run: GRANT CREATE ON DATABASE <database> TO <role>");
    }
  }
}
