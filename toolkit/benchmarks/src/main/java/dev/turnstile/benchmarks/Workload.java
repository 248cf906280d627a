package dev.turnstile.benchmarks;

import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/**
 * A job that several contenders do. The first is Turnstile, and the second the baseline.
 *
 * @param delay what the network adds to a round trip
 */
record Workload(String name, int threads, Duration delay, List<Contender> contenders) {
  /** One operation. The count rises with each call on a thread. */
  interface Operation {
    void run(int thread, long count) throws Exception;
  }

  /** Throws unless the stored state is what this many operations should have left. */
  interface Check {
    void after(long operations) throws Exception;
  }

  /** A contender that is ready to run. */
  record Trial(Operation operation, Check check) {
    /** For an operation that checks its own result. */
    Trial(Operation operation) {
      this(operation, operations -> {});
    }
  }

  interface SetUp {
    Trial in(Arena arena) throws Exception;
  }

  record Contender(String name, boolean isPeer, SetUp setUp) {}

  Workload(String name, int threads, List<Contender> contenders) {
    this(name, threads, Duration.ZERO, contenders);
  }

  static Workload versusSql(
      String name, int threads, SetUp turnstile, SetUp sql, Contender... peers) {
    return new Workload(
        name,
        threads,
        Stream.concat(
                Stream.of(
                    new Contender("Turnstile", false, turnstile),
                    new Contender("Hand-written SQL", false, sql)),
                Stream.of(peers))
            .toList());
  }

  Workload withoutPeers() {
    return new Workload(name, threads, delay, contenders.subList(0, 2));
  }

  static void expect(long expected, long actual, String what) {
    if (expected != actual) {
      throw new IllegalStateException(
          "Wrong result: expected " + expected + " " + what + ", but found " + actual);
    }
  }
}
