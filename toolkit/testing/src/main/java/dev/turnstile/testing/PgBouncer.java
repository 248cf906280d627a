package dev.turnstile.testing;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Properties;
import org.postgresql.Driver;

/** The installed {@code pgbouncer} on loopback, in front of one test database. */
public final class PgBouncer implements AutoCloseable {
  private final Process process;
  private final Path configuration;
  private final String url;

  /** Starts it in pool mode {@code transaction} or {@code session}. */
  public PgBouncer(TestDatabase database, String poolMode)
      throws IOException, InterruptedException {
    String program = Prerequisites.program("pgbouncer");
    Properties server = requireNonNull(Driver.parseURL(database.url(), null));
    int port;
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      port = free.getLocalPort();
    }
    String password =
        server.containsKey("password")
            ? "password='" + server.getProperty("password").replace("'", "''") + "'"
            : "";
    configuration =
        Files.createTempFile(
            "pgbouncer",
            ".ini",
            PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")));
    Files.writeString(
        configuration,
        """
        [databases]
        %s = host=%s port=%s user=%s %s
        [pgbouncer]
        listen_addr = 127.0.0.1
        listen_port = %d
        unix_socket_dir =
        auth_type = any
        pool_mode = %s
        default_pool_size = 30
        ignore_startup_parameters = extra_float_digits
        %s
        """
            .formatted(
                database.name(),
                server.get("PGHOST"),
                server.get("PGPORT"),
                server.get("user"),
                password,
                port,
                poolMode,
                // It refuses to run as root.
                System.getProperty("user.name").equals("root") ? "user = nobody" : ""));
    url =
        "jdbc:postgresql://127.0.0.1:%d/%s?user=any&prepareThreshold=0"
            .formatted(port, database.name());
    process =
        new ProcessBuilder(program, "--quiet", configuration.toString())
            .redirectOutput(ProcessBuilder.Redirect.DISCARD)
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    while (!isListening(port)) {
      if (process.waitFor(20, MILLISECONDS)) {
        throw new IOException("pgbouncer ended with status " + process.exitValue());
      }
    }
  }

  private static boolean isListening(int port) {
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
      return socket.isConnected();
    } catch (IOException e) {
      return false;
    }
  }

  public String url() {
    return url;
  }

  @Override
  public void close() throws IOException {
    process.destroyForcibly().onExit().join();
    Files.delete(configuration);
  }
}
