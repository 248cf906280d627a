package dev.turnstile.spring;

import static org.assertj.core.api.Assertions.assertThat;

import dev.turnstile.JobRecord;
import dev.turnstile.LockService;
import java.time.ZonedDateTime;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import org.springframework.scheduling.support.CronExpression;
import org.springframework.transaction.annotation.Transactional;

class RunOnceTest extends SpringTest {
  @EnableScheduling
  static class Tasks {
    @Autowired JdbcTemplate jdbc;
    @Autowired LockService locks;

    @Scheduled(cron = "${tasks.cron:* * * * * *}")
    @RunOnce(name = "tick")
    @Transactional
    void tick() {
      append(jdbc);
    }

    @Scheduled(fixedRateString = "36500d")
    @RunOnce
    void rarely() {
      jdbc.update("update product set stock = stock + 1");
    }

    @Scheduled(initialDelay = 0)
    void forgetful() {
      locks.getUserLock(UUID.randomUUID().toString()).waitLock(0);
    }
  }

  @Test
  void eachPeriodOfTheScheduleRunsOnOneInstanceAndATaskLeavesNoLock() {
    List<ConfigurableApplicationContext> both =
        List.of(start(List.of(Tasks.class), WITHOUT_JPA), start(List.of(Tasks.class), WITHOUT_JPA));
    long before = db.number("select count(*) from item");
    until(
        () ->
            db.number("select count(*) from item") >= before + 3
                && rival.inspector().list().isEmpty());
    both.forEach(application -> application.getBean(ThreadPoolTaskScheduler.class).stop());
    db.assertNoLeaks();

    List<String> periods =
        rival.script().job("tick").history(100).stream().map(JobRecord::period).toList();
    assertThat(periods).doesNotHaveDuplicates();
    assertItemsAreOneTo(periods.size());
    assertThat(rival.script().job("Tasks.rarely").history(10)).hasSize(1);
    assertThat(db.number("select stock from product")).isEqualTo(11);
  }

  @ParameterizedTest
  @CsvSource({
    "0 0 2 * * *, 2027-01-02T02:00Z",
    "0 0 0 29 2 *, 2024-02-29T00:00Z",
    "*/10 * 1 * * *, 2027-01-02T01:59:50Z"
  })
  void aCronPeriodIsItsLastFiring(String cron, ZonedDateTime expected) {
    assertThat(
            SchedulePeriods.lastFiring(
                CronExpression.parse(cron), ZonedDateTime.parse("2027-01-02T02:00:03Z")))
        .isEqualTo(expected);
  }
}
