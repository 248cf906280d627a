package dev.turnstile.samples;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.time.Duration;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.Supplier;

/** Says how far a long run has come, every few seconds. */
public final class Progress implements AutoCloseable {
  private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();

  public Progress(Duration interval, Supplier<String> state) {
    Future<?> unused =
        timer.scheduleAtFixedRate(
            () -> System.out.println("  ... " + state.get()),
            interval.toMillis(),
            interval.toMillis(),
            MILLISECONDS);
  }

  @Override
  public void close() {
    timer.shutdown();
  }
}
