package dev.turnstile.benchmarks;

import static java.time.Duration.ofMillis;
import static java.time.Duration.ofNanos;
import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MINUTES;

import dev.turnstile.LockService;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryType;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.IntStream;

/** What Turnstile needs at ten times the keys, threads and waiters, and when it is idle. */
final class ScaleProbes {
  private static final int WAITERS_FOR_EACH = 10;

  /** The heap for each holder and waiter, and the time to serve each waiter. */
  private record Crowd(long bytes, long micros) {}

  private ScaleProbes() {}

  static void run(Servers servers) throws Exception {
    Report.printHeader(
        "Held locks",
        "Waiters",
        "Private connections",
        "Heap for each (bytes)",
        "Time to serve each (µs)",
        "The same on a ReentrantLock");
    for (boolean timed : new boolean[] {false, true}) {
      for (int held : new int[] {100, 1_000}) {
        try (Arena arena = Arena.open(servers, Duration.ZERO)) {
          Crowd crowd = crowd(Library.TURNSTILE.connect(arena), held);
          Map<String, Lock> local = new ConcurrentHashMap<>();
          Crowd control =
              crowd(
                  key -> Library.locked(local.computeIfAbsent(key, any -> new ReentrantLock(true))),
                  held);
          if (timed) {
            Report.printRow(
                "%,d | %,d | %d | %,d | %d | %d",
                held,
                WAITERS_FOR_EACH * held,
                arena.connections(),
                crowd.bytes(),
                crowd.micros(),
                control.micros());
          }
        }
      }
    }
    Report.printHeader(
        "Threads on own keys", "Other keys held", "Median a second", "Hand-written SQL");
    for (int[] size : new int[][] {{64, 30}, {64, 300}, {640, 30}}) {
      Workload workload =
          Workload.versusSql(
              "",
              size[0],
              arena -> besideHeldKeys(arena, size[1]),
              arena -> {
                Library.Client sql = Library.SQL.connect(arena);
                return new Workload.Trial(
                    (thread, count) -> sql.lock("" + thread).close(),
                    operations -> arena.db.assertNoLeaks());
              });
      Comparison result = Comparison.run(workload, servers, 3, ofMillis(600));
      Report.printRow(
          "%d | %d | %,.0f | %,.0f",
          size[0], size[1], result.turnstile().median(), result.baseline().median());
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

  private static Crowd crowd(Library.Client client, int held) throws Exception {
    int waiting = WAITERS_FOR_EACH * held;
    client.lock("warm-up").close();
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
                          try (AutoCloseable hold = client.lock("" + i % held)) {
                            served.countDown();
                          }
                          return dismissed.await(2, MINUTES);
                        }))
            .toList();
    long before = usedHeap();
    List<AutoCloseable> holds = new ArrayList<>();
    for (int key = 0; key < held; key++) {
      holds.add(client.lock("" + key));
    }
    go.countDown();
    queued.await();
    Thread.sleep(1_000);
    long bytes = (usedHeap() - before) / (held + waiting);

    long start = System.nanoTime();
    for (AutoCloseable hold : holds) {
      hold.close();
    }
    Workload.expect(1, served.await(2, MINUTES) ? 1 : 0, "crowd served");
    long micros = (System.nanoTime() - start) / 1_000 / waiting;
    dismissed.countDown();
    for (Future<Boolean> waiter : waiters) {
      waiter.get();
    }
    threads.shutdown();
    Workload.expect(1, threads.awaitTermination(2, MINUTES) ? 1 : 0, "crowd gone");
    return new Crowd(bytes, micros);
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
