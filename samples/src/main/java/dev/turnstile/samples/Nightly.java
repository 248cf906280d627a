package dev.turnstile.samples;

import static java.time.Duration.ofSeconds;

import dev.turnstile.Job;
import dev.turnstile.JobPeriod;
import dev.turnstile.JobRecord;
import dev.turnstile.JobResult;
import dev.turnstile.testing.JavaProcess;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.List;
import java.util.stream.Stream;
import org.jooq.DSLContext;
import org.jooq.Field;
import org.jooq.Table;
import org.jooq.impl.DSL;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "nightly",
    description = "Three workers start one job, and its runner is killed midway.")
final class Nightly extends Scenario {
  private static final int CHUNK = 50;
  private static final Table<?> PAYMENT = DSL.table("payment");
  private static final Field<Integer> ID = DSL.field("id", Integer.class);
  private static final Field<Integer> SETTLED = DSL.field("times_settled", Integer.class);

  @Option(names = "--rows", description = "How many payments there are to settle.")
  int rows = 1_000;

  /** One of the workers. A chunk picks only unsettled rows, so a successor can carry on. */
  public static void main(String[] arguments) throws InterruptedException {
    try (App app = App.inChild()) {
      JobResult result =
          app.locks
              .script()
              .job("settlement")
              .once(
                  arguments[0],
                  Duration.ofHours(1),
                  run -> {
                    while (run.inTransaction(tx -> settleChunk(app.jooq.on(tx.connection()))) > 0) {
                      Thread.sleep(50);
                    }
                  });
      System.out.println(result.status());
    }
  }

  private static int settleChunk(DSLContext tx) {
    List<Integer> due =
        tx.select(ID).from(PAYMENT).where(SETTLED.eq(0)).orderBy(ID).limit(CHUNK).fetch(ID);
    return tx.update(PAYMENT).set(SETTLED, SETTLED.plus(1)).where(ID.in(due)).execute();
  }

  @Override
  void play(App app) throws Exception {
    atLeast(10 * CHUNK, "--rows", rows);
    app.dsl.createTable(PAYMENT).columns(ID, SETTLED).primaryKey(ID).execute();
    app.dsl
        .insertInto(PAYMENT, ID, SETTLED)
        .select(
            DSL.select(DSL.field("n", Integer.class), DSL.val(0))
                .from(DSL.generateSeries(1, rows).as("s", "n")))
        .execute();
    Job job = app.locks.script().job("settlement");
    String today = JobPeriod.day(ZoneOffset.UTC).at(job.databaseTime());
    List<JavaProcess> workers =
        Stream.generate(() -> app.spawn(Nightly.class, today)).limit(3).toList();
    try (Progress progress =
        new Progress(ofSeconds(5), () -> settled(app) + " of " + rows + " settled")) {
      JavaProcess runner = killMidway(app, job, workers);
      for (JavaProcess worker : workers) {
        if (!worker.equals(runner)) {
          worker.waitFor();
          System.out.printf("Worker %d: %s%n", worker.pid(), worker.readLine());
        }
      }
    } finally {
      workers.forEach(JavaProcess::close);
    }
    List<JobRecord.Outcome> outcomes = job.history(10).stream().map(JobRecord::outcome).toList();
    System.out.printf(
        "%d of %d rows were settled exactly once. The attempts, newest first: %s%n",
        settled(app), rows, outcomes);
    BrokenPromise.unless(settled(app) == rows, "every row to be settled once");
    BrokenPromise.unless(
        outcomes.equals(List.of(JobRecord.Outcome.DONE, JobRecord.Outcome.ABANDONED)),
        "one take-over");
  }

  private JavaProcess killMidway(App app, Job job, List<JavaProcess> workers)
      throws InterruptedException {
    for (Instant giveUp = Instant.now().plus(WAIT).plusMillis(5L * rows);
        settled(app) < rows / 3;
        Thread.sleep(20)) {
      BrokenPromise.unless(Instant.now().isBefore(giveUp), "a worker to get on with the job");
    }
    String name = job.history(1).get(0).runner();
    JavaProcess runner =
        workers.stream()
            .filter(worker -> name.contains(":" + worker.pid() + "@"))
            .findAny()
            .orElseThrow();
    runner.kill();
    System.out.printf("Worker %d: killed after %d rows%n", runner.pid(), settled(app));
    return runner;
  }

  private static int settled(App app) {
    return app.dsl.fetchCount(PAYMENT, SETTLED.eq(1));
  }
}
