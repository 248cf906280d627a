package dev.turnstile.benchmarks;

import static dev.turnstile.benchmarks.Workload.expect;
import static java.time.Duration.ofMillis;

import com.zaxxer.hikari.HikariDataSource;
import dev.turnstile.Lock;
import dev.turnstile.LockService;
import dev.turnstile.Permits;
import dev.turnstile.benchmarks.Workload.Contender;
import dev.turnstile.benchmarks.Workload.SetUp;
import dev.turnstile.benchmarks.Workload.Trial;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.redisson.api.RAtomicLong;
import org.redisson.api.RSemaphore;
import org.redisson.api.RedissonClient;

/** Locks, blocks and counters, beside the peers. */
final class MainWorkloads {
  private static final Duration DELAY = ofMillis(1);
  private static final int PERMITS = 3;

  private interface Keys {
    String of(int thread, long count);
  }

  private interface Numbers {
    long next() throws Exception;
  }

  private MainWorkloads() {}

  static List<Workload> all() {
    List<Workload> all = new ArrayList<>();
    Keys reused = (thread, count) -> "k" + thread;
    for (int threads : new int[] {1, 8, 64}) {
      String name = threads == 1 ? "Lock and release, 1 thread" : threads + " threads, own keys";
      all.add(new Workload(name, threads, locking(1, reused)));
      all.add(
          new Workload(
              name + ", a new key each time",
              threads,
              locking(1, (thread, count) -> thread + "-" + count)));
    }
    all.add(
        new Workload("32 threads, 2 services, one key", 32, locking(2, (thread, count) -> "hot")));
    all.add(new Workload("Block, 1 thread", 1, blocks(1, MainWorkloads::turnstileBlock)));
    all.add(
        new Workload(
            "Block, 32 threads, 2 services, one key",
            32,
            blocks(2, MainWorkloads::turnstileBlock)));
    all.add(
        new Workload(
            "The same job by properties.update", 32, blocks(2, services -> MainWorkloads::update)));
    all.add(sequence("Sequence, 64 threads", 64, "select nextval('s')"));
    all.add(
        sequence("Sequence, 1 thread", 1, "update cell set n = n + 1 where id = 1 returning n"));
    all.add(gapless("Gapless counter, 1 thread", 1));
    all.add(gapless("Gapless counter, 32 threads", 32));
    all.add(new Workload("1 ms of delay, 8 threads, own keys", 8, DELAY, locking(1, reused)));
    all.add(new Workload("1 ms of delay, 64 threads, own keys", 64, DELAY, locking(1, reused)));
    all.add(readers());
    all.add(semaphore());
    return all;
  }

  private static List<Contender> everyLibrary(Function<Library, SetUp> setUp) {
    return Library.available().stream()
        .map(
            library ->
                new Contender(
                    library.title,
                    library.isPeer,
                    arena -> {
                      library.install(arena);
                      return setUp.apply(library).in(arena);
                    }))
        .toList();
  }

  private static <T> List<T> several(int count, Supplier<T> make) {
    return Stream.generate(make).limit(count).toList();
  }

  private static List<Contender> locking(int services, Keys keys) {
    return everyLibrary(
        library -> arena -> admitting(1, several(services, () -> library.connect(arena)), keys));
  }

  /** Locks and releases, and checks that a key never has more holders than this. */
  private static Trial admitting(int most, List<Library.Client> clients, Keys keys) {
    Map<String, Integer> inside = new ConcurrentHashMap<>();
    return new Trial(
        (thread, count) -> {
          String key = keys.of(thread, count);
          try (AutoCloseable held = clients.get(thread % clients.size()).lock(key)) {
            expect(0, Math.max(0, inside.merge(key, 1, Integer::sum) - most), "surplus holders");
            inside.compute(key, (same, holders) -> holders == 1 ? null : holders - 1);
          }
        });
  }

  private static List<Contender> blocks(int services, IntFunction<SetUp> turnstile) {
    return everyLibrary(
        library ->
            switch (library) {
              case TURNSTILE -> turnstile.apply(services);
              case SQL ->
                  arena -> {
                    List<HikariDataSource> pools = several(services, arena::pool);
                    return addingToCell(
                        arena,
                        (thread, count) -> Jdbc.locked(pools.get(thread % services), Jdbc::addOne));
                  };
              default ->
                  arena -> {
                    List<Library.Client> clients = several(services, () -> library.connect(arena));
                    List<HikariDataSource> pools = several(services, arena::pool);
                    return addingToCell(
                        arena,
                        (thread, count) -> {
                          try (AutoCloseable held = clients.get(thread % services).lock("hot")) {
                            Jdbc.transaction(pools.get(thread % services), Jdbc::addOne);
                          }
                        });
                  };
            });
  }

  static Trial addingToCell(Arena arena, Workload.Operation operation) {
    return new Trial(
        operation,
        operations -> expect(operations, arena.db.number("select n from cell"), "additions"));
  }

  private static SetUp turnstileBlock(int services) {
    return arena -> {
      List<LockService> locks = several(services, arena::turnstile);
      return addingToCell(
          arena,
          (thread, count) ->
              locks
                  .get(thread % services)
                  .getScriptLock()
                  .useTransaction(Library.WAIT, tx -> Jdbc.addOne(tx.connection())));
    };
  }

  private static Trial update(Arena arena) {
    List<LockService> locks = several(2, arena::turnstile);
    locks.get(0).getScriptProperties().setProperty("n", "0");
    return new Trial(
        (thread, count) ->
            locks
                .get(thread % 2)
                .getScriptProperties()
                .update("n", Library.WAIT, old -> Long.toString(Long.parseLong(old) + 1)),
        operations ->
            expect(
                operations, arena.db.number("select value from turnstile.property"), "additions"));
  }

  /** The numbers must be 1 to n, which their sum and a last draw show. */
  private static Trial drawing(Numbers numbers) {
    LongAdder sum = new LongAdder();
    return new Trial(
        (thread, count) -> sum.add(numbers.next()),
        operations -> {
          expect(operations * (operations + 1) / 2, sum.sum(), "as the sum of all numbers");
          expect(operations + 1, numbers.next(), "as the next number");
        });
  }

  private static Workload sequence(String name, int threads, String sql) {
    return Workload.versusSql(
        name,
        threads,
        arena -> drawing(arena.turnstile().script().sequence("s")::next),
        arena -> {
          arena.db.execute("create sequence s");
          DataSource pool = arena.pool();
          return drawing(() -> Long.parseLong(Jdbc.run(pool, sql).get(0)));
        },
        new Contender(
            "RAtomicLong",
            true,
            arena -> {
              RAtomicLong atomic = Library.redisson(arena).getAtomicLong(arena.name);
              return drawing(atomic::incrementAndGet);
            }));
  }

  private interface Draw {
    long next(Connection connection) throws SQLException;
  }

  private static Trial drawingInTransaction(DataSource pool, Draw draw) {
    return drawing(
        () -> {
          AtomicLong number = new AtomicLong();
          Jdbc.transaction(pool, connection -> number.set(draw.next(connection)));
          return number.get();
        });
  }

  private static Workload gapless(String name, int threads) {
    String upsert =
        "insert into counter values (?, 1) on conflict (name) do update set n = counter.n + 1 returning n";
    return Workload.versusSql(
        name,
        threads,
        arena -> drawingInTransaction(arena.pool(), arena.turnstile().script().counter("c")::next),
        arena -> {
          arena.db.execute("create table counter (name text primary key, n bigint)");
          return drawingInTransaction(
              arena.pool(), connection -> Long.parseLong(Jdbc.run(connection, upsert, "c").get(0)));
        });
  }

  private static SetUp twoServices(int most, Function<Arena, Library.Client> connect) {
    return arena ->
        admitting(most, several(2, () -> connect.apply(arena)), (thread, count) -> "hot");
  }

  private static Workload readers() {
    return Workload.versusSql(
        "Shared lock, 32 threads, 2 services",
        32,
        twoServices(
            32,
            arena -> {
              Lock shared = arena.turnstile().getScriptLock().shared();
              return key -> shared.acquire(Library.WAIT);
            }),
        twoServices(32, arena -> Library.byHand(arena.pool(), "_shared")),
        new Contender(
            "Redisson",
            true,
            twoServices(
                32,
                arena -> {
                  RedissonClient redisson = Library.redisson(arena);
                  return key -> Library.locked(redisson.getReadWriteLock(arena.name).readLock());
                })));
  }

  private static Workload semaphore() {
    return Workload.versusSql(
        "Semaphore of 3, 32 threads, 2 services",
        32,
        twoServices(
            PERMITS,
            arena -> {
              Permits permits = arena.turnstile().script().semaphore("s", PERMITS);
              return key -> permits.acquire(Library.WAIT);
            }),
        // Not in arrival order: each caller waits for one of the permits, chosen at random.
        twoServices(
            PERMITS,
            arena -> {
              Library.Client client = Library.byHand(arena.pool(), "");
              return key -> client.lock(key + ThreadLocalRandom.current().nextInt(PERMITS));
            }),
        new Contender(
            "Redisson",
            true,
            twoServices(
                PERMITS,
                arena -> {
                  RSemaphore semaphore = Library.redisson(arena).getSemaphore(arena.name);
                  semaphore.trySetPermits(PERMITS);
                  return key -> {
                    semaphore.acquire();
                    return semaphore::release;
                  };
                })));
  }
}
