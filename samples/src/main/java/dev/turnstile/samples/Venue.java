package dev.turnstile.samples;

import dev.turnstile.migrations.Migrations;
import dev.turnstile.testing.EmbeddedServer;
import org.jspecify.annotations.Nullable;

/** The database of a run: the one that was given, or an embedded one. It is migrated. */
final class Venue implements AutoCloseable {
  private final @Nullable EmbeddedServer embedded;
  private final String url;

  Venue(@Nullable String given) {
    if (given != null && !given.startsWith("jdbc:postgresql:")) {
      throw new IllegalArgumentException(
          "--url must look like jdbc:postgresql://host:5432/database?user=name");
    }
    if (given == null) {
      System.out.println("Starting an embedded PostgreSQL...");
      embedded = EmbeddedServer.startDurable();
      url = embedded.url();
    } else {
      embedded = null;
      url = given;
    }
    Migrations.migrate(App.unpooled(url));
  }

  String url() {
    return url;
  }

  @Override
  public void close() {
    if (embedded != null) {
      embedded.close();
    }
  }
}
