package dev.turnstile.benchmarks;

import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** The figures of one workload, in the order of its contenders. */
record Comparison(Workload workload, List<Score> scores) {
  private static final int MOST_WARM_UP_ROUNDS = 25;

  /** Rates are operations a second: the median, slowest and fastest round. */
  record Score(
      Workload.Contender contender,
      double median,
      double slowest,
      double fastest,
      double p99Millis,
      long connections) {}

  /** Contenders take turns round by round, so that a slow spell of the machine hits all of them. */
  static Comparison run(Workload workload, Servers servers, int rounds, Duration length)
      throws Exception {
    List<Arena> arenas = new ArrayList<>();
    List<Runner> runners = new ArrayList<>();
    ExecutorService threads = Executors.newCachedThreadPool();
    try {
      for (Workload.Contender contender : workload.contenders()) {
        Arena arena = Arena.open(servers, workload.delay());
        arenas.add(arena);
        runners.add(new Runner(contender.setUp().in(arena), workload.threads(), threads));
      }
      for (Runner runner : runners) {
        warmUp(runner, length);
      }
      for (int round = 0; round < rounds; round++) {
        for (Runner runner : runners) {
          runner.round(length, true);
        }
      }
      List<Score> scores = new ArrayList<>();
      for (int i = 0; i < runners.size(); i++) {
        Runner runner = runners.get(i);
        scores.add(
            new Score(
                workload.contenders().get(i),
                runner.rate(50),
                runner.rate(0),
                runner.rate(100),
                runner.p99Millis(),
                arenas.get(i).connections()));
        runner.check();
      }
      return new Comparison(workload, scores);
    } finally {
      threads.shutdownNow();
      arenas.forEach(Arena::close);
    }
  }

  /** Runs until the compiler, which would take a core from the contender, has all but finished. */
  private static void warmUp(Runner runner, Duration length) throws Exception {
    CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
    for (int round = 0, quiet = 0; quiet < 2 && round < MOST_WARM_UP_ROUNDS; round++) {
      long before = compiler.getTotalCompilationTime();
      runner.round(length, false);
      quiet = compiler.getTotalCompilationTime() - before < length.toMillis() / 10 ? quiet + 1 : 0;
    }
  }

  Score turnstile() {
    return scores.get(0);
  }

  Score baseline() {
    return scores.get(1);
  }

  Optional<Score> bestPeer() {
    return scores.stream()
        .filter(score -> score.contender().isPeer())
        .max(Comparator.comparingDouble(Score::median));
  }
}
