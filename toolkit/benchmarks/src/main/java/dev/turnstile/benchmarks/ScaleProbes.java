package dev.turnstile.benchmarks;

import static java.time.Duration.ofMillis;
import static java.time.Duration.ofNanos;
import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MINUTES;

import dev.turnstile.Hold;
import dev.turnstile.LockService;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryType;
import java.time.Duration;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;

/** What Turnstile needs at ten times the keys, threads and waiters, and when it is idle. */
final class ScaleProbes {
  private ScaleProbes() {}

  static void run(Servers servers) throws Exception {
    Report.printHeader(
        "Held locks",
        "Waiters",
        "Private connections",
        "Heap for each (bytes)",
        "Time to serve each (µs)");
    for (int held : new int[] {100, 100, 1_000}) {
      try (Arena arena = Arena.open(servers, Duration.ZERO)) {
        crowd(arena, held, 10 * held);
      }
    }
    Report.printHeader("Threads on own keys", "Other keys held", "Median a second");
    for (int[] size : new int[][] {{64, 30}, {64, 300}, {640, 30}}) {
      Workload workload =
          new Workload(
              "",
              size[0],
              List.of(
                  new Workload.Contender(
                      "Turnstile", false, arena -> besideHeldKeys(arena, size[1]))));
      Report.printRow(
          "%d | %d | %,.0f",
          size[0],
          size[1],
          Comparison.run(workload, servers, 3, ofMillis(600)).turnstile().median());
    }
    Report.printHeader("Library", "Bytes sent in 20 idle seconds");
    idle(servers);
  }

  private static Workload.Trial besideHeldKeys(Arena arena, int held) {
    LockService locks = arena.turnstile();
    IntStream.range(0, held).forEach(key -> locks.getUserLock("" + key).acquire(0).detach());
    return new Workload.Trial(
        (thread, count) -> locks.getDocumentLock("" + thread).acquire(0).close(),
        operations -> Workload.expect(held, locks.inspector().list().size(), "locks"));
  }

  private static void crowd(Arena arena, int held, int waiting) throws Exception {
    LockService locks = arena.turnstile();
    locks.getScriptLock().acquire(0).close();
    CountDownLatch go = new CountDownLatch(1);
    CountDownLatch queued = new CountDownLatch(waiting);
    CountDownLatch served = new CountDownLatch(waiting);
    CountDownLatch dismissed = new CountDownLatch(1);
    ExecutorService threads = Executors.newCachedThreadPool();
    List<Future<Boolean>> waiters =
        IntStream.range(0, waiting)
            .mapToObj(
                i ->
                    threads.submit(
                        () -> {
                          go.await();
                          queued.countDown();
                          try (Hold hold = locks.getUserLock("" + i % held).acquire(Library.WAIT)) {
                            served.countDown();
                          }
                          return dismissed.await(2, MINUTES);
                        }))
            .toList();
    long before = usedHeap();
    List<Hold> holds =
        IntStream.range(0, held).mapToObj(key -> locks.getUserLock("" + key).acquire(0)).toList();
    go.countDown();
    queued.await();
    Thread.sleep(1_000);
    long bytes = (usedHeap() - before) / (held + waiting);
    long connections = arena.connections();

    long start = System.nanoTime();
    holds.forEach(Hold::close);
    Workload.expect(1, served.await(2, MINUTES) ? 1 : 0, "crowd served");
    Report.printRow(
        "%,d | %,d | %d | %,d | %d",
        held, waiting, connections, bytes, (System.nanoTime() - start) / 1_000 / waiting);
    dismissed.countDown();
    for (Future<Boolean> waiter : waiters) {
      waiter.get();
    }
    threads.shutdown();
  }

  private static long usedHeap() {
    System.gc();
    return ManagementFactory.getMemoryPoolMXBeans().stream()
        .filter(pool -> pool.getType() == MemoryType.HEAP)
        .mapToLong(pool -> pool.getCollectionUsage().getUsed())
        .sum();
  }

  private static void idle(Servers servers) throws Exception {
    Map<Library, Arena> arenas = new EnumMap<>(Library.class);
    for (Library library : Library.available()) {
      Arena arena = Arena.open(servers, ofNanos(1));
      library.install(arena);
      library.connect(arena).lock("once").close();
      arenas.put(library, arena);
    }
    Thread.sleep(1_000);
    Map<Library, Long> before = new EnumMap<>(Library.class);
    arenas.forEach((library, arena) -> before.put(library, arena.bytesSent()));
    Thread.sleep(20_000);
    arenas.forEach(
        (library, arena) ->
            Report.printRow(
                "%s | %d", library.title, arena.bytesSent() - requireNonNull(before.get(library))));
    arenas.values().forEach(Arena::close);
  }
}
