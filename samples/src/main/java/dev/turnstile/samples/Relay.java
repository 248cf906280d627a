package dev.turnstile.samples;

import static java.time.Duration.ofSeconds;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.turnstile.Lock;
import dev.turnstile.PropertyStore;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "relay",
    description = "Five runners arrive in turn, and the second runs out of patience.")
final class Relay extends Scenario {
  private static final int RUNNERS = 5;
  private static final int IMPATIENT = 2;
  private static final int WIDTH = 56;

  @Option(
      names = "--gap",
      paramLabel = "MILLIS",
      description = "The time between arrivals. Each holds for three gaps.")
  long gap = 200;

  /** Times are in milliseconds from the start. */
  private record Leg(int runner, long arrived, long waitEnded, long left, boolean entered) {}

  private Leg run(App app, int runner, long start) throws InterruptedException {
    Thread.sleep(Math.max(0, (runner - 1) * gap - millisSince(start)));
    long arrived = millisSince(start);
    Lock lock = app.locks.getScriptLock();
    boolean entered = lock.tryLock(runner == IMPATIENT ? gap : 100 * gap);
    long waitEnded = millisSince(start);
    if (entered) {
      try {
        PropertyStore properties = app.locks.getScriptProperties();
        properties.setProperty(
            "order", Objects.requireNonNullElse(properties.getProperty("order"), "") + runner);
        Thread.sleep(3 * gap);
      } finally {
        lock.releaseLock();
      }
    }
    return new Leg(runner, arrived, waitEnded, millisSince(start), entered);
  }

  @Override
  void play(App app) throws Exception {
    atLeast(100, "--gap", gap);
    // Each has connections of its own, so only PostgreSQL's queue keeps them in order.
    List<App> runners = Stream.generate(app::twin).limit(RUNNERS).toList();
    try (Progress progress =
        new Progress(
            ofSeconds(5),
            () -> "entered so far: " + app.locks.getScriptProperties().getProperty("order"))) {
      runners.forEach(runner -> runner.locks.getScriptLock().acquire(WAIT).close());
      long start = System.nanoTime();
      draw(
          together(
              IntStream.range(0, RUNNERS)
                  .<Callable<Leg>>mapToObj(i -> () -> run(runners.get(i), i + 1, start))
                  .toList()));
    } finally {
      runners.forEach(App::close);
    }
    String order = app.locks.getScriptProperties().getProperty("order");
    BrokenPromise.unless(
        "1345".equals(order), "runners 1, 3, 4 and 5 in that order, but they were " + order);
  }

  private static void draw(List<Leg> legs) {
    long end = legs.stream().mapToLong(Leg::left).max().orElseThrow();
    for (Leg leg : legs) {
      StringBuilder line = new StringBuilder(" ".repeat((int) (leg.arrived() * WIDTH / end)));
      line.append(".".repeat((int) (leg.waitEnded() * WIDTH / end) - line.length()));
      line.append(
          leg.entered() ? "#".repeat((int) (leg.left() * WIDTH / end) - line.length()) : "x");
      line.append(" ".repeat(Math.max(0, WIDTH - line.length())));
      System.out.printf(
          "runner %d |%s| %s %d ms%n",
          leg.runner(),
          line,
          leg.entered() ? "waited" : "timed out after",
          leg.waitEnded() - leg.arrived());
    }
    System.out.printf("          . waiting   # holding   x timed out   (%d ms across)%n", end);
  }

  private static long millisSince(long start) {
    return NANOSECONDS.toMillis(System.nanoTime() - start);
  }
}
