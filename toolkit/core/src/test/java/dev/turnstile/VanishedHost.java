package dev.turnstile;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import dev.turnstile.testing.EmbeddedServer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/**
 * Runs in a network namespace of its own, with its own server. One service reaches that through
 * 127.0.0.2, whose packets are then dropped. Prints how long each consequence took.
 */
final class VanishedHost {
  private static final ExecutorService threads = Executors.newCachedThreadPool();
  private static volatile long cutAt;

  private VanishedHost() {}

  public static void main(String[] tools) throws Exception {
    run(tools[0], "link", "set", "lo", "up");
    try (EmbeddedServer server =
        EmbeddedServer.start(Map.of("listen_addresses", "127.0.0.1,127.0.0.2"))) {
      vanish(
          service(server.url().replace("127.0.0.1", "127.0.0.2")), service(server.url()), tools[1]);
    } finally {
      threads.shutdownNow();
    }
    System.out.println("done");
  }

  private static void vanish(LockService far, LockService near, String nft) throws Exception {
    CountDownLatch inBlock = new CountDownLatch(1);
    CountDownLatch cut = new CountDownLatch(1);
    near.getUserLock("awaited").waitLock(0);
    far.getUserLock("session").acquire(0).onLost(() -> report("told"));
    List<Future<?>> ends = new ArrayList<>();
    ends.add(
        timed(
            "wait ended",
            () ->
                assertThatThrownBy(
                        () -> far.getUserLock("awaited").useTransaction(Long.MAX_VALUE, tx -> {}))
                    .isInstanceOf(DatabaseUnavailableException.class)));
    ends.add(
        timed(
            "block ended",
            () ->
                assertThatThrownBy(
                        () ->
                            far.getUserLock("block")
                                .useTransaction(
                                    0,
                                    tx -> {
                                      inBlock.countDown();
                                      cut.await();
                                      DatabaseTest.execute(tx.connection(), "select 1");
                                    }))
                    .isInstanceOf(LockLostException.class)));
    inBlock.await();
    // Lets every acknowledgement through first, so that only keepalives can find the host gone.
    Thread.sleep(2_000);

    run(
        nft,
        "add table ip cut; add chain ip cut in { type filter hook input priority 0; };"
            + " add rule ip cut in ip saddr 127.0.0.2 drop; add rule ip cut in ip daddr 127.0.0.2 drop");
    cutAt = System.nanoTime();
    cut.countDown();
    ends.add(
        timed("session lock freed", () -> near.getUserLock("session").acquire(30_000).close()));
    ends.add(timed("block freed", () -> near.getUserLock("block").acquire(30_000).close()));
    DatabaseTest.finish(ends);
  }

  private static Future<?> timed(String what, Runnable task) {
    return threads.submit(
        () -> {
          task.run();
          report(what);
        });
  }

  private static void report(String what) {
    System.out.println(what + "=" + DatabaseTest.since(cutAt));
  }

  private static LockService service(String url) {
    HikariDataSource pool = new HikariDataSource();
    pool.setJdbcUrl(url);
    return LockService.builder(pool).build();
  }

  private static void run(String... command) throws Exception {
    assertThat(new ProcessBuilder(command).inheritIO().start().waitFor()).isZero();
  }
}
