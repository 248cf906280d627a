package dev.turnstile;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Random calls by three threads, compared with a simple model of who owns what. */
class OwnershipModelTest extends DatabaseTest {
  private static final int THREADS = 3;
  private static final int KEYS = 2;

  /** A claim in the model: a verb if it has no hold. */
  private record Entry(int thread, int key, boolean shared, Hold hold) {}

  private final List<Entry> claims = new ArrayList<>();

  /** The mode in which each thread first took each key, which lasts while it has any claim. */
  private final Map<List<Integer>, Boolean> sharedModes = new HashMap<>();

  @ParameterizedTest
  @ValueSource(longs = {1, 2, 3})
  void agreesWithTheModel(long seed) throws Exception {
    Random random = new Random(seed);
    List<LockService> services = List.of(locks, locks, service());
    List<ExecutorService> threads =
        Stream.generate(Executors::newSingleThreadExecutor).limit(THREADS).toList();
    try {
      for (int step = 0; step < 800; step++) {
        int thread = random.nextInt(THREADS);
        threads.get(thread).submit(() -> act(random, thread, services.get(thread))).get();
        sharedModes
            .keySet()
            .removeIf(
                owner ->
                    claims.stream().noneMatch(c -> owner.equals(List.of(c.thread(), c.key()))));
      }
    } finally {
      threads.forEach(ExecutorService::shutdown);
    }
  }

  private void act(Random random, int thread, LockService service) {
    int key = random.nextInt(KEYS);
    boolean shared = random.nextInt(3) == 0;
    Lock named = shared ? service.getUserLock("" + key).shared() : service.getUserLock("" + key);
    Boolean ownMode = sharedModes.get(List.of(thread, key));
    boolean upgrade = ownMode != null && ownMode && !shared;
    boolean available =
        sharedModes.entrySet().stream()
            .noneMatch(
                e ->
                    e.getKey().get(0) != thread
                        && e.getKey().get(1) == key
                        && !(shared && e.getValue()));
    Entry verb = new Entry(thread, key, shared, null);
    int action = random.nextInt(9);
    if (action < 3 && upgrade) {
      assertThatThrownBy(() -> named.tryLock(0)).hasMessageContaining("upgrade");
    } else if (action == 0) {
      assertThat(named.tryLock(0)).isEqualTo(available);
      record(available && !claims.contains(verb), verb);
    } else if (action == 1) {
      Hold hold = named.tryAcquire(0).orElse(null);
      assertThat(hold != null).isEqualTo(available);
      record(available, new Entry(thread, key, shared, hold));
    } else if (action == 2) {
      Throwable refusal = catchThrowable(() -> named.useTransaction(0, tx -> {}));
      assertThat(refusal == null ? null : refusal.getClass())
          .isEqualTo(available ? null : LockTimeoutException.class);
    } else if (action < 6) {
      named.releaseLock();
      claims.remove(verb);
    } else if (action < 8) {
      claims.stream()
          .filter(claim -> claim.thread() == thread && claim.hold() != null)
          .findFirst()
          .ifPresent(
              claim -> {
                claim.hold().close();
                claims.remove(claim);
              });
    } else {
      assertThat(named.hasLock()).isEqualTo(ownMode != null && !upgrade);
    }
  }

  private void record(boolean taken, Entry claim) {
    if (taken) {
      claims.add(claim);
      sharedModes.putIfAbsent(List.of(claim.thread(), claim.key()), claim.shared());
    }
  }
}
