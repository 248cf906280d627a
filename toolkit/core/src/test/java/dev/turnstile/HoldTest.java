package dev.turnstile;

import static java.time.Duration.ofMillis;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;

class HoldTest extends DatabaseTest {
  @Test
  void nothingInsideAHoldFreesIt() throws Exception {
    try (Hold outer = lock.acquire(NOW)) {
      Hold inner = lock.acquire(NOW);
      inner.close();
      inner.close();
      lock.waitLock(0);
      lock.releaseLock();
      lock.useTransaction(NOW, tx -> lock.releaseLock());
      assertThat(inner.isHeld()).isFalse();
      assertThat(outer.isHeld()).isTrue();
      assertThat(isFree(service().getScriptLock())).isFalse();
    }
  }

  @Test
  void movesToAnotherThreadOnlyByDetachAndAttach() throws Exception {
    Hold hold = lock.acquire(NOW);
    assertThatThrownBy(() -> start(hold::close).get()).cause().hasMessageContaining("call detach");
    assertThatThrownBy(() -> start(hold::attach).get())
        .hasCauseInstanceOf(IllegalStateException.class);
    try (Hold nested = lock.acquire(NOW)) {
      assertThatThrownBy(hold::detach).isInstanceOf(IllegalStateException.class);
    }
    hold.detach();
    assertThat(lock.tryLock(0)).isFalse();
    assertThat(
            elsewhere(
                () -> {
                  try (hold) {
                    hold.attach();
                    lock.useTransaction(NOW, tx -> appendItem(tx.connection()));
                    return lock.hasLock();
                  }
                }))
        .isTrue();
  }

  @Test
  void aDetachedHoldOutlivesItsExecutionAndAnyThreadClosesIt() throws Exception {
    Hold hold =
        elsewhere(
            () -> {
              try (Execution execution = locks.execution().begin()) {
                Hold taken = lock.acquire(NOW);
                taken.detach();
                return taken;
              }
            });
    assertThat(hold.isHeld()).isTrue();
    hold.close();
    assertThat(isFree(lock)).isTrue();
  }

  @Test
  void aDetachedHoldThatIsClosedInATransactionCanBeTakenAgainThere() {
    Hold hold = lock.acquire(NOW);
    hold.detach();
    locks
        .getUserLock("ann")
        .useTransaction(
            NOW,
            tx -> {
              hold.close();
              assertThat(lock.tryLock(NOW)).isTrue();
              lock.releaseLock();
            });
  }

  @Test
  void aCombinedHoldThatOutlivesABlockOnOneOfItsLocksStillFreesTheOthers() throws Exception {
    List<Lock> pair = List.of(lock, locks.getUserLock("ann"));
    for (Lock own : pair) {
      List<Hold> holds = new ArrayList<>();
      assertThatThrownBy(
              () -> own.useTransaction(NOW, tx -> holds.add(locks.all(pair).acquire(NOW))))
          .isInstanceOf(IllegalStateException.class);
      holds.get(0).close();
      assertThat(isFree(locks.all(pair))).isTrue();
    }
  }

  @Test
  void tokensAreStableAndRiseFromHolderToHolder() throws Exception {
    List<LockService> services = List.of(locks, service());
    List<Long> tokens = new CopyOnWriteArrayList<>();
    together(
        6,
        thread -> {
          Lock same = services.get(thread % 2).getScriptLock();
          for (int i = 0; i < 10; i++) {
            try (Hold hold = same.acquire(PATIENTLY);
                Hold nested = same.acquire(NOW)) {
              tokens.add(hold.fencingToken());
              assertThat(nested.fencingToken()).isEqualTo(hold.fencingToken());
            }
          }
        });
    assertThat(tokens).hasSize(60).isSorted().doesNotHaveDuplicates();
  }

  @Test
  void theJavaLockIsReentrantAndTrueToItsInterface() throws Exception {
    java.util.concurrent.locks.Lock view = lock.asJavaLock();
    assertThatThrownBy(view::unlock).isInstanceOf(IllegalMonitorStateException.class);
    assertThatThrownBy(view::newCondition).isInstanceOf(UnsupportedOperationException.class);
    Thread.currentThread().interrupt();
    assertThatThrownBy(view::lockInterruptibly).isInstanceOf(InterruptedException.class);
    assertThat(Thread.currentThread().isInterrupted()).isFalse();

    Thread.currentThread().interrupt();
    view.lock();
    try {
      assertThat(view.tryLock()).isTrue();
      assertThat(Thread.interrupted()).isTrue();
      view.unlock();
      assertThat(elsewhere(() -> view.tryLock(-1, SECONDS))).isFalse();
    } finally {
      view.unlock();
    }
    assertThat(isFree(lock)).isTrue();
  }

  @Test
  void theListenerHearsEverythingAndCannotHarmALock() throws Exception {
    List<LockEvent> events = new CopyOnWriteArrayList<>();
    Lock heard =
        service(
                db.dataSource(),
                builder ->
                    builder.listener(
                        event -> {
                          events.add(event);
                          throw new IllegalStateException("a broken listener");
                        }))
            .getScriptLock();
    heard.useTransaction(NOW, tx -> Thread.sleep(50));
    try (Holder holder = hold(lock)) {
      assertThat(heard.tryLock(50)).isFalse();
    }
    try (Hold hold = heard.acquire(NOW)) {
      terminateHolderOf(heard);
      until(() -> events.size() == 5);
    }
    assertThat(events)
        .extracting(event -> event.type().name())
        .containsExactly("ACQUIRED", "RELEASED", "TIMED_OUT", "ACQUIRED", "LOST");
    assertThat(events.subList(1, 3))
        .allSatisfy(event -> assertThat(event.duration()).isGreaterThanOrEqualTo(ofMillis(50)));
    assertThat(events).extracting(LockEvent::lock).containsOnly(lock.name());
  }
}
