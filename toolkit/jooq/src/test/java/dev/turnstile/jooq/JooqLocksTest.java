package dev.turnstile.jooq;

import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.turnstile.Counter;
import dev.turnstile.Lock;
import dev.turnstile.LockService;
import dev.turnstile.LockTimeoutException;
import dev.turnstile.testing.TestDatabase;
import dev.turnstile.testing.TurnstileExtension;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jooq.DSLContext;
import org.jooq.SQLDialect;
import org.jooq.exception.DataAccessException;
import org.jooq.impl.DSL;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(TurnstileExtension.class)
class JooqLocksTest {
  private static final Duration WAIT = ofSeconds(30);

  private TestDatabase db;
  private LockService locks;
  private Lock lock;
  private DSLContext dsl;

  @BeforeEach
  void connect(TestDatabase database) {
    db = database;
    db.execute("create table item (n bigint)");
    locks = LockService.builder(db.dataSource()).build();
    lock = locks.getScriptLock();
    dsl = DSL.using(db.dataSource(), SQLDialect.POSTGRES);
  }

  @AfterEach
  void checkForLeaks() {
    try (LockService closing = locks) {
      db.assertNoLeaks();
    }
  }

  private static void append(DSLContext tx) {
    tx.execute(
        "insert into item values (?)", tx.fetchValue("select coalesce(max(n), 0) + 1 from item"));
  }

  private List<String> items() {
    return db.column("select n from item order by n");
  }

  @Test
  void blocksAndLockedTransactionsExcludeEachOther() {
    Runnable block = () -> JooqLocks.using(dsl).useTransaction(lock, WAIT, JooqLocksTest::append);
    Runnable transaction =
        () ->
            dsl.transaction(
                tx -> {
                  JooqLocks.using(tx.dsl()).lockForTransaction(lock, WAIT);
                  append(tx.dsl());
                });
    Stream.of(block, transaction, block, transaction)
        .map(
            task ->
                CompletableFuture.runAsync(
                    () -> IntStream.range(0, 25).forEach(i -> task.run()),
                    job -> new Thread(job).start()))
        .toList()
        .forEach(CompletableFuture::join);
    assertThat(items())
        .isEqualTo(IntStream.rangeClosed(1, 100).mapToObj(Integer::toString).toList());
  }

  @Test
  void aCheckedExceptionComesOutAsItIsAndUndoesTheBlock() {
    IOException failure = new IOException();
    assertThatThrownBy(
            () ->
                JooqLocks.using(dsl)
                    .useTransaction(
                        lock,
                        WAIT,
                        tx -> {
                          tx.transaction(inner -> append(inner.dsl()));
                          throw failure;
                        }))
        .isSameAs(failure);
    assertThat(items()).isEmpty();
  }

  @Test
  void aJooqTransactionInsideABlockIsASavepoint() {
    JooqLocks.using(dsl)
        .useTransaction(
            lock,
            WAIT,
            tx -> {
              append(tx);
              assertThatThrownBy(
                      () ->
                          tx.transaction(
                              inner -> {
                                append(inner.dsl());
                                inner.dsl().execute("select 1 / 0");
                              }))
                  .isInstanceOf(DataAccessException.class);
              JooqLocks.using(tx)
                  .useTransaction(locks.getUserLock("ann"), WAIT, JooqLocksTest::append);
            });
    assertThat(items()).containsExactly("1", "2");
  }

  @Test
  void blocksAndCountersRollBackWithTheJooqTransactionAroundThem() {
    Counter counter = locks.script().counter("invoice");
    assertThatThrownBy(
            () ->
                dsl.transaction(
                    tx -> {
                      JooqLocks inside = JooqLocks.using(tx.dsl());
                      inside.useTransaction(lock, WAIT, JooqLocksTest::append);
                      assertThat(inside.next(counter)).isOne();
                      assertThatThrownBy(
                              () ->
                                  dsl.transaction(
                                      other ->
                                          JooqLocks.using(other.dsl())
                                              .lockForTransaction(lock, Duration.ZERO)))
                          .isInstanceOf(LockTimeoutException.class);
                      throw new IllegalStateException("undo");
                    }))
        .hasMessage("undo");
    assertThat(items()).isEmpty();
    assertThat(counter.current()).isEmpty();
  }

  @Test
  void aContextOutsideATransactionIsRefused() {
    JooqLocks outside =
        JooqLocks.using(
            DSL.using(db.pool(config -> config.setAutoCommit(false)), SQLDialect.POSTGRES));
    assertThatThrownBy(() -> outside.lockForTransaction(lock, WAIT))
        .hasMessageContaining("not in a transaction");
    assertThatThrownBy(() -> outside.next(locks.script().counter("invoice")))
        .hasMessageContaining("not in a transaction");
  }
}
