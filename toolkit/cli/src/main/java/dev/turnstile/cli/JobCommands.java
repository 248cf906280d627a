package dev.turnstile.cli;

import dev.turnstile.Job;
import dev.turnstile.JobRecord;
import dev.turnstile.LockName;
import dev.turnstile.LockService;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "job",
    description = "Shows and prunes the runs of a job. A JOB is the path of its lock.")
final class JobCommands extends Subcommand {
  @Mixin Output output = new Output();

  @Command(name = "last", description = "Shows the last success. The status is 1 if there is none.")
  void last(@Parameters(paramLabel = "JOB") LockName name) {
    JobRecord run =
        with(name, Job::lastSuccess)
            .orElseThrow(() -> new Failure(Failure.NO, name + " has never succeeded"));
    output.print(List.of(row(run)), "");
  }

  @Command(name = "history", description = "Lists the attempts, newest first.")
  void history(
      @Parameters(paramLabel = "JOB") LockName name,
      @Option(names = "--limit", defaultValue = "20", description = "How many (default: 20).")
          int limit) {
    output.print(
        with(name, job -> job.history(limit)).stream().map(JobCommands::row).toList(),
        name + " has never run");
  }

  @Command(
      name = "prune",
      description = "Forgets old attempts except the last success, and prints how many.")
  void prune(
      @Parameters(paramLabel = "JOB") LockName name,
      @Option(names = "--older-than", required = true, paramLabel = "DURATION") String olderThan) {
    Duration age = Durations.parse(olderThan);
    // Pruning opens done periods again, so 30 must not be taken for seconds when it meant days.
    if (Durations.isBareNumber(olderThan) && !age.isZero()) {
      throw new Failure(Failure.USAGE, "--older-than needs a unit, as in " + olderThan + "d");
    }
    int forgotten = with(name, job -> job.prune(age));
    output.print(forgotten);
  }

  private <T> T with(LockName name, Function<Job, T> work) {
    try (LockService locks = main.database.open(name.script())) {
      return work.apply(locks.lock(name).job());
    }
  }

  private static Map<String, @Nullable Object> row(JobRecord run) {
    return Output.row(
        "period",
        run.period(),
        "outcome",
        run.outcome(),
        "runner",
        run.runner(),
        "started",
        run.startedAt(),
        "finished",
        run.finishedAt(),
        "error",
        run.error());
  }
}
