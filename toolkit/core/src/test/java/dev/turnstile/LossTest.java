package dev.turnstile;

import static java.time.Duration.ofMillis;
import static java.time.Duration.ofNanos;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.turnstile.testing.JavaProcess;
import dev.turnstile.testing.Prerequisites;
import dev.turnstile.testing.TcpProxy;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Holders whose session, process or network fails. */
class LossTest extends DatabaseTest {
  @Test
  void aTerminatedHolderIsToldOnceAndCanWriteNothingMore() throws Exception {
    AtomicInteger told = new AtomicInteger();
    lock.waitLock(0);
    try (Hold hold = lock.acquire(NOW)) {
      hold.onLost(
              () -> {
                throw new IllegalStateException("a broken callback");
              })
          .onLost(told::incrementAndGet);
      lock.acquire(NOW).onLost(() -> told.addAndGet(100)).close();
      terminateHolderOf(lock);
      long terminatedAt = System.nanoTime();
      until(() -> told.get() > 0);
      assertWithin("told of an ended session", since(terminatedAt), ofSeconds(2));

      assertThat(hold.isHeld() || lock.hasLock()).isFalse();
      List<Task> guarded =
          List.of(
              () -> lock.tryLock(0),
              () -> lock.acquire(NOW),
              hold::fencingToken,
              () -> lock.useTransaction(NOW, tx -> appendItem(tx.connection())),
              () -> locks.getScriptProperties().setProperty("a", "b"),
              locks.getScriptProperties()::deleteAllProperties,
              () -> locks.getScriptProperties().update("a", NOW, old -> "b"));
      guarded.forEach(
          task ->
              assertThatThrownBy(task::run)
                  .isInstanceOf(LockLostException.class)
                  .hasMessageContaining("desk/script"));
      assertThat(isFree(lock)).isTrue();
    }
    assertThatThrownBy(() -> lock.tryLock(0)).isInstanceOf(LockLostException.class);
    lock.releaseLock();
    assertThat(lock.tryLock(0)).isTrue();
    lock.releaseLock();
    assertThat(told).hasValue(1);
    assertItemsAreOneTo(0);
  }

  @Test
  void askingShowsALossAtOnce() throws Exception {
    List<Function<Hold, Boolean>> questions =
        List.of(
            Hold::isHeld,
            hold -> lock.hasLock(),
            hold -> catchThrowable(() -> locks.getScriptProperties().setProperty("a", "b")) == null,
            hold -> catchThrowable(hold::fencingToken) == null);
    for (Function<Hold, Boolean> question : questions) {
      try (Hold hold = lock.acquire(NOW)) {
        assertThat(question.apply(hold)).isTrue();
        terminateHolderOf(lock);
        assertThat(question.apply(hold)).isFalse();
      }
    }
  }

  @Test
  void aBlockWhoseSessionEndsCommitsNothing() {
    assertThatThrownBy(
            () ->
                lock.useTransaction(
                    NOW,
                    tx -> {
                      appendItem(tx.connection());
                      terminateHolderOf(lock);
                      assertThat(lock.hasLock()).isFalse();
                    }))
        .isInstanceOf(LockLostException.class);
    assertItemsAreOneTo(0);
  }

  @Test
  void theHolderIsInterruptedOnlyIfItAsked() throws Exception {
    Lock interrupting =
        service(db.dataSource(), builder -> builder.interruptOnLoss(true)).getScriptLock();
    for (Supplier<Hold> holds :
        List.<Supplier<Hold>>of(
            () -> interrupting.acquire(NOW), () -> lock.acquire(NOW).interruptOnLoss())) {
      try (Hold hold = holds.get()) {
        Future<?> operator = start(() -> terminateHolderOf(lock));
        assertThatThrownBy(() -> Thread.sleep(10_000)).isInstanceOf(InterruptedException.class);
        operator.get();
      }
    }
  }

  @Test
  void aFrozenHolderThatLostItsSessionCannotWriteOverItsSuccessor() throws Exception {
    JavaProcess frozen = closing(Client.start(db.url()));
    frozen.send("acquire\ntoken");
    frozen.expect("ok");
    long staleToken = Long.parseLong(frozen.readLine());
    frozen.signal("STOP");
    terminateHolderOf(lock);
    try (Hold successor = lock.acquire(PATIENTLY)) {
      lock.useTransaction(NOW, tx -> appendItem(tx.connection()));
      assertThat(successor.fencingToken()).isGreaterThan(staleToken);
    }
    frozen.send("append");
    frozen.signal("CONT");
    frozen.expect("LockLostException");
    assertItemsAreOneTo(1);
  }

  @ParameterizedTest
  @EnumSource(names = {"GUARDED_BLOCK", "BLOCK", "ALL_HOLD"})
  void aSuccessorWaitsForTheOpenTransactionOfALostHolder(LockForm form) throws Exception {
    JavaProcess frozen = closing(Client.start(db.url()));
    frozen.send("acquire\nblock");
    frozen.expect("ok");
    frozen.expect("inside");
    frozen.signal("STOP");
    terminateHolderOf(lock);
    assertThatThrownBy(() -> form.run(this, locks, lock, BRIEFLY, () -> {}))
        .hasMessageContaining("held by client:" + frozen.pid());
    assertThat(lock.shared().tryLock(0)).isFalse();

    Future<?> successor =
        queue(
            () ->
                form.run(
                    this,
                    locks,
                    lock,
                    PATIENTLY,
                    () -> lock.useTransaction(NOW, tx -> appendItem(tx.connection()))));
    frozen.send("finish");
    frozen.signal("CONT");
    boolean committedFirst = frozen.readLine().equals("ok");
    successor.get();
    assertItemsAreOneTo(committedFirst ? 2 : 1);
  }

  @ParameterizedTest
  @CsvSource({"acquire, ok, 100", "block, inside, 100", "block sleeping, inside, 1000"})
  void aKilledHolderFreesItsLockPromptly(String command, String reply, long limitMillis)
      throws Exception {
    JavaProcess holder = closing(Client.start(db.url()));
    holder.send(command);
    holder.expect(reply);
    Future<Long> enteredAt =
        async(
            () -> {
              try (Hold hold = lock.acquire(PATIENTLY)) {
                return System.nanoTime();
              }
            });
    untilServerWaiters(1);
    long killedAt = System.nanoTime();
    holder.kill();
    assertWithin(
        "entered after a kill in " + command,
        ofNanos(enteredAt.get() - killedAt),
        ofMillis(limitMillis));
    assertItemsAreOneTo(0);
  }

  @Test
  void aKilledWaiterDelaysNoOne() throws Exception {
    JavaProcess waiter = closing(Client.start(db.url()));
    try (Hold hold = lock.acquire(NOW)) {
      waiter.send("acquire");
      untilServerWaiters(1);
      waiter.kill();
      untilServerWaiters(0);
    }
    assertThat(isFree(lock)).isTrue();
  }

  @Test
  void aLostReplyToCommitIsReportedAndNotRetried() throws Exception {
    TcpProxy network = closing(new TcpProxy(db.url() + "&prepareThreshold=0&sslmode=disable"));
    LockService remote = service(poolAt(network.url()));
    AtomicInteger runs = new AtomicInteger();
    network.dropReplyTo("COMMIT\0");
    assertThatThrownBy(
            () ->
                remote
                    .getScriptLock()
                    .useTransaction(
                        NOW,
                        tx -> {
                          runs.incrementAndGet();
                          appendItem(tx.connection());
                        }))
        .isInstanceOf(CommitUnknownException.class);
    network.dropReplyTo("COMMIT\0");
    assertThatThrownBy(
            () -> remote.getScriptProperties().update("n", PATIENTLY, DatabaseTest::plusOne))
        .isInstanceOf(CommitUnknownException.class);
    assertThat(runs).hasValue(1);
    assertItemsAreOneTo(1);
    assertThat(locks.getScriptProperties().getProperty("n")).isEqualTo("1");
  }

  @Test
  void waitsAndInterruptsThatRaceWithReleasesLeaveNothingBehind() throws Exception {
    JavaProcess storm = closing(JavaProcess.start(Storm.class, db.url(), "platform"));
    storm.expect("calm");
    db.assertNoLeaks();
  }

  @Test
  void soDoTheyOnVirtualThreads() throws Exception {
    List<String> command = JavaProcess.command(Storm.class, db.url(), "virtual");
    if (Runtime.version().feature() < 21) {
      String home = System.getenv("JAVA25_HOME");
      Prerequisites.require(home != null, "Java 21 or later, or JAVA25_HOME");
      command.set(0, Path.of(home, "bin", "java").toString());
    }
    JavaProcess storm = closing(JavaProcess.start(new ProcessBuilder(command)));
    storm.expect("calm");
    db.assertNoLeaks();
  }
}
