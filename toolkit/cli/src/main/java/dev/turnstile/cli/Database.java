package dev.turnstile.cli;

import static java.util.Objects.requireNonNull;

import dev.turnstile.LockName;
import dev.turnstile.LockService;
import dev.turnstile.LockServiceBuilder;
import dev.turnstile.Scope;
import java.net.UnknownHostException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.logging.Level;
import java.util.logging.Logger;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.postgresql.Driver;
import org.postgresql.ds.PGSimpleDataSource;
import picocli.CommandLine;
import picocli.CommandLine.Option;

/** The options that say where the database is. */
final class Database {
  // Its warnings quote URLs, with their passwords. The field keeps the logger from being collected.
  private static final Logger DRIVER_LOG = java.util.logging.Logger.getLogger("org.postgresql");

  @Option(
      names = "--url",
      scope = CommandLine.ScopeType.INHERIT,
      paramLabel = "URL",
      description = "jdbc:postgresql:, postgres:// or postgresql://")
  @Nullable String url;

  @Option(
      names = "--session-pooling",
      scope = CommandLine.ScopeType.INHERIT,
      description = "The URL leads to a pooler in session mode.")
  boolean sessionPooling;

  /**
   * Connects once at the start, so that a wrong URL fails at once, and hands that connection on.
   */
  private static final class Source extends PGSimpleDataSource {
    private static final long serialVersionUID = 1;

    private final transient DatabaseUrl address;
    private final transient AtomicReference<@Nullable Connection> first;

    Source(DatabaseUrl address) throws SQLException {
      this.address = address;
      this.first = new AtomicReference<>(connect());
    }

    @Override
    public Connection getConnection() throws SQLException {
      Connection ready = first.getAndSet(null);
      return ready != null ? ready : connect();
    }

    private Connection connect() throws SQLException {
      return requireNonNull(new Driver().connect(address.jdbcUrl(), address.defaults()));
    }
  }

  private @Nullable CompletableFuture<DataSource> early;

  /** Starts to connect while the command line is being parsed, which takes about as long. */
  void connectEarly(@Nullable String futureUrl) {
    early = CompletableFuture.supplyAsync(() -> connect(futureUrl));
  }

  DataSource connect() {
    try {
      return early == null ? connect(url) : early.join();
    } catch (CompletionException e) {
      throw e.getCause() instanceof RuntimeException failure ? failure : e;
    }
  }

  private static DataSource connect(@Nullable String url) {
    DRIVER_LOG.setLevel(Level.OFF);
    Map<String, String> environment = System.getenv();
    // The driver looks in the account's home, where libpq looks in $HOME.
    if (environment.containsKey("HOME") && !environment.containsKey("PGPASSFILE")) {
      System.setProperty("org.postgresql.pgpassfile", environment.get("HOME") + "/.pgpass");
    }
    String given = url != null ? url : environment.getOrDefault("TURNSTILE_URL", "");
    DatabaseUrl address = DatabaseUrl.of(given.isBlank() ? null : given.strip(), environment);
    if (Driver.parseURL(address.jdbcUrl(), address.defaults()) == null) {
      throw new Failure(
          Failure.USAGE,
          "The database's URL is not valid. Check its host, port and percent-escapes");
    }
    try {
      return new Source(address);
    } catch (SQLException e) {
      String cause =
          e.getCause() instanceof UnknownHostException host
              ? " Unknown host " + host.getMessage()
              : "";
      throw new Failure(
          Failure.UNREACHABLE, "Could not connect to the database: " + e.getMessage() + cause);
    }
  }

  LockServiceBuilder service(DataSource source, String script) {
    return LockService.builder(source)
        .script(script)
        .application("turnstile")
        .sessionPooling(sessionPooling);
  }

  LockService open(String script) {
    return service(connect(), script).build();
  }

  /** The scope that a name is in. */
  static Scope scope(LockService locks, LockName name) {
    return switch (name.scope()) {
      case SCRIPT -> locks.script();
      case DOCUMENT -> locks.document(name.id());
      case USER -> locks.user(name.id());
    };
  }

  /** Works in the scope that a path names, which must not go on to a name. */
  <T> T inScope(LockName path, Function<Scope, T> work) {
    if (!path.name().isEmpty()) {
      throw new Failure(Failure.USAGE, "Give a scope, such as desk or desk/user/ann, not " + path);
    }
    try (LockService locks = open(path.script())) {
      return work.apply(scope(locks, path));
    }
  }
}
