package dev.turnstile.testing;

import org.jspecify.annotations.Nullable;
import org.testcontainers.postgresql.PostgreSQLContainer;

/** The one server that a JVM's tests share, started on first use. */
final class SharedServer {
  private static @Nullable String url;

  private SharedServer() {}

  static synchronized String url() {
    if (url == null) {
      url = choose();
    }
    return url;
  }

  private static String choose() {
    String existing = System.getenv("TURNSTILE_TEST_URL");
    if (existing != null && !existing.isBlank()) {
      return existing;
    }
    String image = System.getProperty("turnstile.test.container");
    return image == null ? EmbeddedServer.start().url() : Container.start(image);
  }

  /** A class of its own, since Testcontainers is an optional dependency. */
  private static final class Container {
    static String start(String image) {
      PostgreSQLContainer container = new PostgreSQLContainer(image);
      container.withUrlParam("user", container.getUsername());
      container.withUrlParam("password", container.getPassword());
      container.start();
      return container.getJdbcUrl();
    }
  }
}
