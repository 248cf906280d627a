package dev.turnstile.benchmarks;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.HdrHistogram.Histogram;

/** Runs one contender's rounds, and keeps their figures. */
final class Runner {
  private final Workload.Trial trial;
  private final long[] counts;
  private final ExecutorService threads;
  private final Histogram rates = new Histogram(4);
  private final Histogram latencyNanos = new Histogram(3);

  Runner(Workload.Trial trial, int threadCount, ExecutorService threads) {
    this.trial = trial;
    this.counts = new long[threadCount];
    this.threads = threads;
  }

  /** Lasts until every thread has finished the operation that it was in when the time ran out. */
  void round(Duration length, boolean timed) throws Exception {
    AtomicLong start = new AtomicLong();
    CyclicBarrier ready = new CyclicBarrier(counts.length, () -> start.set(System.nanoTime()));
    List<Callable<Histogram>> loops =
        IntStream.range(0, counts.length)
            .<Callable<Histogram>>mapToObj(
                thread ->
                    () -> {
                      Histogram own = new Histogram(2);
                      long count = counts[thread];
                      ready.await();
                      long now = System.nanoTime();
                      do {
                        long before = now;
                        trial.operation().run(thread, count++);
                        now = System.nanoTime();
                        own.recordValue(now - before);
                      } while (now - start.get() < length.toNanos());
                      counts[thread] = count;
                      return own;
                    })
            .toList();
    List<Future<Histogram>> done = threads.invokeAll(loops);
    long elapsed = System.nanoTime() - start.get();
    Histogram all = new Histogram(3);
    for (Future<Histogram> loop : done) {
      all.add(loop.get());
    }
    if (timed) {
      // In hundredths, for operations that take a good part of a second.
      rates.recordValue(all.getTotalCount() * 100 * SECONDS.toNanos(1) / elapsed);
      latencyNanos.add(all);
    }
  }

  double rate(double percentile) {
    return rates.getValueAtPercentile(percentile) / 100.0;
  }

  double p99Millis() {
    return latencyNanos.getValueAtPercentile(99) / 1e6;
  }

  void check() throws Exception {
    trial.check().after(LongStream.of(counts).sum());
  }
}
