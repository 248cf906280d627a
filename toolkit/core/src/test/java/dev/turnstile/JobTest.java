package dev.turnstile;

import static java.time.Duration.ofMinutes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.turnstile.testing.JavaProcess;
import dev.turnstile.testing.Prerequisites;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class JobTest extends DatabaseTest {
  private Job job;

  @BeforeEach
  void nameIt() {
    job = locks.script().job("nightly");
  }

  @Test
  void threeHostsRunAQuickJobOnceByTheDatabasesClock() throws Exception {
    List<String> results = new ArrayList<>();
    List<JavaProcess> hosts = new ArrayList<>();
    for (String skew : List.of("-30y", "+0", "+30y")) {
      List<String> command =
          new ArrayList<>(
              List.of(Prerequisites.program("faketime"), "-m", "--exclude-monotonic", "-f", skew));
      command.addAll(JavaProcess.command(Client.class, db.url()));
      ProcessBuilder builder = new ProcessBuilder(command);
      builder.environment().put("FAKETIME_FORCE_MONOTONIC_FIX", "0");
      hosts.add(closing(JavaProcess.start(builder)));
    }
    for (JavaProcess host : hosts) {
      host.expect("ready");
      host.send("job\nreturn");
      results.add(host.readLine());
    }
    assertThat(results).containsExactly("RAN", "ALREADY_DONE", "ALREADY_DONE");
    assertItemsAreOneTo(1);
  }

  @Test
  void aHostStandingByTakesOverFromOneThatDies() throws Exception {
    JavaProcess first = closing(Client.start(db.url()));
    first.send("job slowly");
    first.expect("inside");
    JobPeriod period = JobPeriod.every(Duration.ofDays(10_000));
    assertThat(job.once(period, BRIEFLY, run -> {}).status()).isEqualTo(JobResult.Status.BUSY);
    Future<JobResult> standby =
        async(
            () ->
                job.once(
                    period,
                    PATIENTLY,
                    run -> run.useTransaction(tx -> appendItem(tx.connection()))));
    untilServerWaiters(1);
    first.kill();
    assertThat(standby.get().status()).isEqualTo(JobResult.Status.RAN);
    assertThat(job.history(10))
        .extracting(JobRecord::outcome)
        .containsExactly(JobRecord.Outcome.DONE, JobRecord.Outcome.ABANDONED);
    assertThat(job.history(10).get(1).runner()).startsWith("client:" + first.pid() + "@");
    assertItemsAreOneTo(2);
  }

  @Test
  void callersThatOverlapLearnWhoDidIt() throws Exception {
    List<LockService> services = List.of(locks, service());
    List<JobResult> results = new CopyOnWriteArrayList<>();
    together(
        8,
        i ->
            results.add(
                services
                    .get(i % 2)
                    .script()
                    .job("nightly")
                    .once(
                        "today",
                        PATIENTLY,
                        run -> run.useTransaction(tx -> appendItem(tx.connection())))));
    assertThat(results)
        .extracting(JobResult::status)
        .containsOnlyOnce(JobResult.Status.RAN)
        .doesNotContain(JobResult.Status.BUSY);
    assertThat(results).extracting(JobResult::run).containsOnly(job.lastSuccess().orElseThrow());
    assertItemsAreOneTo(1);
  }

  @Test
  void aFailureLeavesThePeriodOpenAndARerunRepeatsADoneOne() {
    IOException failure = new IOException("no answer from postgres://ann:hunter2@bank");
    assertThatThrownBy(
            () ->
                job.once(
                    "today",
                    NOW,
                    run -> {
                      throw failure;
                    }))
        .isSameAs(failure);
    assertThat(job.lastSuccess()).isEmpty();
    assertThat(job.history(1).get(0).error()).contains("no answer").doesNotContain("hunter2");
    assertThat(
            Stream.of(
                    job.once("today", NOW, run -> {}),
                    job.once("today", NOW, run -> {}),
                    job.rerun("today", NOW, run -> {}))
                .map(JobResult::status))
        .containsExactly(JobResult.Status.RAN, JobResult.Status.ALREADY_DONE, JobResult.Status.RAN);

    assertThat(job.prune(Duration.ofDays(1))).isZero();
    assertThat(job.prune(NOW)).isEqualTo(2);
    assertThat(job.history(10)).containsExactly(job.lastSuccess().orElseThrow());
    assertThatThrownBy(() -> lock.useTransaction(NOW, tx -> job.once("other", NOW, run -> {})))
        .hasMessageContaining("inside a transaction");
  }

  @Test
  void aJobThatLosesItsLockIsStoppedAndNotRecordedAsDone() {
    assertThatThrownBy(
            () ->
                job.once(
                    "today",
                    NOW,
                    run -> {
                      Future<?> unused =
                          start(() -> terminateHolderOf(locks.script().lock("nightly")));
                      Thread.sleep(10_000);
                    }))
        .isInstanceOf(LockLostException.class);
    assertThat(Thread.interrupted()).isFalse();
    assertThat(job.once("today", NOW, run -> {}).status()).isEqualTo(JobResult.Status.RAN);
  }

  @Test
  void periodsAreNamedByTheirStart() {
    Instant time = Instant.parse("2027-01-02T17:44:59Z");
    assertThat(
            Stream.of(
                    JobPeriod.day(ZoneId.of("Asia/Seoul")),
                    JobPeriod.hour(),
                    JobPeriod.every(ofMinutes(15)))
                .map(period -> period.at(time)))
        .containsExactly("2027-01-03", "2027-01-02T17:00:00Z", "2027-01-02T17:30:00Z");
    assertThatThrownBy(() -> JobPeriod.every(NOW)).isInstanceOf(IllegalArgumentException.class);
  }
}
