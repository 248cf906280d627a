package dev.turnstile.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.turnstile.testing.EmbeddedServer;
import java.io.BufferedReader;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.Map;
import org.apache.curator.test.InstanceSpec;
import org.apache.curator.test.TestingServer;

/** A durable PostgreSQL, a Redis without persistence and a ZooKeeper, all on loopback. */
final class Servers implements AutoCloseable {
  final EmbeddedServer postgres =
      EmbeddedServer.start(
          Map.of("fsync", "on", "synchronous_commit", "on", "max_locks_per_transaction", "128"));
  private final TestingServer zooKeeper;
  private final Process redis;
  private final int redisPort;

  Servers() throws Exception {
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      redisPort = free.getLocalPort();
    }
    redis =
        new ProcessBuilder(
                "redis-server", "--bind", "127.0.0.1", "--port", "" + redisPort, "--save", "")
            .redirectOutput(ProcessBuilder.Redirect.DISCARD)
            .start();
    Runtime.getRuntime().addShutdownHook(new Thread(redis::destroy));
    zooKeeper =
        new TestingServer(
            new InstanceSpec(
                null,
                -1,
                -1,
                -1,
                true,
                -1,
                -1,
                -1,
                Map.of("clientPortAddress", "127.0.0.1"),
                "127.0.0.1"),
            true);
  }

  String redisUrl() {
    return "redis://127.0.0.1:" + redisPort;
  }

  String zooKeeperUrl() {
    return "//" + zooKeeper.getConnectString();
  }

  long redisClientsNamed(String name) throws IOException {
    Process list = new ProcessBuilder("redis-cli", "-p", "" + redisPort, "client", "list").start();
    try (BufferedReader lines = list.inputReader(UTF_8)) {
      return lines.lines().filter(line -> line.contains(" name=" + name + " ")).count();
    }
  }

  @Override
  public void close() throws IOException {
    zooKeeper.close();
    redis.destroy();
    postgres.close();
  }
}
