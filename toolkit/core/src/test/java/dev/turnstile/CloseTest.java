package dev.turnstile;

import static java.time.Duration.ofSeconds;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.turnstile.testing.JavaProcess;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class CloseTest extends DatabaseTest {
  @Test
  void waitersOfEveryFormAreToldAndHoldersLoseTheirLocks() throws Exception {
    CountDownLatch told = new CountDownLatch(1);
    Hold own = locks.getUserLock("own").acquire(NOW).onLost(told::countDown);
    LockService other = service();
    try (Holder holder = new Holder(LockForm.HOLD, other, other.getScriptLock());
        Holder permit = new Holder(LockForm.SEMAPHORE, other, other.getScriptLock())) {
      List<Future<?>> waiters = new ArrayList<>();
      Stream.of(LockForm.values())
          .forEach(
              form -> waiters.add(queue(() -> form.run(this, locks, lock, PATIENTLY, () -> {}))));
      waiters.add(queue(() -> locks.getScriptProperties().update("n", PATIENTLY, old -> "1")));
      long start = System.nanoTime();
      locks.close();
      assertThat(since(start)).isLessThan(ofSeconds(3));
      for (Future<?> waiter : waiters) {
        assertThatThrownBy(() -> waiter.get(1, SECONDS))
            .cause()
            .isInstanceOf(IllegalStateException.class)
            .hasMessageContaining("closed");
      }
    }
    assertThat(told.await(1, SECONDS)).isTrue();
    assertThat(own.isHeld()).isFalse();
    assertThat(isFree(other.getUserLock("own"))).isTrue();
    own.close();
  }

  @Test
  void aHolderThatFinishesInTimeIsNotDisturbed() throws Exception {
    Future<?> closing;
    try (Hold hold = lock.acquire(NOW)) {
      closing = start(locks::close);
      until(() -> catchThrowable(() -> locks.getUserLock("new").acquire(NOW).close()) != null);
      assertThat(hold.isHeld()).isTrue();
      locks.getScriptProperties().setProperty("last", "words");
    }
    closing.get(1, SECONDS);
    assertThat(service().getScriptProperties().getProperty("last")).isEqualTo("words");
  }

  @Test
  void aGuardedWriteCannotCommitOnceItsLockIsGivenAway() throws Exception {
    Lock successor = service().getScriptLock();
    assertThatThrownBy(
            () ->
                LockForm.HOLD.run(
                    this,
                    locks,
                    lock,
                    NOW,
                    () ->
                        lock.useTransaction(
                            NOW,
                            tx -> {
                              appendItem(tx.connection());
                              long start = System.nanoTime();
                              start(locks::close).get();
                              assertThat(since(start)).isBetween(ofSeconds(2), ofSeconds(3));
                              start(
                                      () ->
                                          successor.useTransaction(
                                              PATIENTLY, next -> appendItem(next.connection())))
                                  .get();
                            })))
        .isInstanceOf(LockLostException.class)
        .hasMessageContaining("closed");
    assertItemsAreOneTo(1);
  }

  @Test
  void aBlockOnItsOwnLockRunsToItsEnd() throws Exception {
    Lock other = service().getScriptLock();
    lock.useTransaction(
        NOW,
        tx -> {
          start(locks::close).get();
          assertThat(isFree(other)).isFalse();
          appendItem(tx.connection());
          locks.script().counter("c").next();
        });
    assertItemsAreOneTo(1);
  }

  @Test
  void noThreadKeepsTheJvmAlive() throws Exception {
    JavaProcess forgetful = closing(Client.start(db.url()));
    forgetful.send("acquire\ntoken\nreturn");
    assertThat(async(forgetful::waitFor).get(10, SECONDS)).isZero();
  }
}
