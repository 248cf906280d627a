package dev.turnstile.samples;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.turnstile.testing.JavaProcess;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import org.jooq.Field;
import org.jooq.Table;
import org.jooq.impl.DSL;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "crash", description = "The holder is killed in the middle of a transfer.")
final class Crash extends Scenario {
  private static final Table<?> ACCOUNT = DSL.table("account");
  private static final Field<String> NAME = DSL.field("name", String.class);
  private static final Field<Integer> BALANCE = DSL.field("balance", Integer.class);

  @Option(
      names = "--after",
      paramLabel = "MILLIS",
      description = "How long the next caller waits before the kill.")
  long after = 300;

  private record Entry(long nanoTime, int total) {}

  /** The process that dies. */
  public static void main(String[] arguments) throws IOException {
    try (App app = App.inChild()) {
      app.jooq.useTransaction(
          app.locks.getScriptLock(),
          WAIT,
          tx -> {
            tx.update(ACCOUNT).set(BALANCE, BALANCE.minus(40)).where(NAME.eq("checking")).execute();
            System.out.println("half done");
            System.in.read();
            tx.update(ACCOUNT).set(BALANCE, BALANCE.plus(40)).where(NAME.eq("savings")).execute();
          });
    }
  }

  @Override
  void play(App app) throws Exception {
    atLeast(0, "--after", after);
    app.dsl.createTable(ACCOUNT).columns(NAME, BALANCE).execute();
    app.dsl
        .insertInto(ACCOUNT, NAME, BALANCE)
        .values("checking", 100)
        .values("savings", 0)
        .execute();
    app.locks.getScriptLock().useTransaction(WAIT, tx -> {});
    try (JavaProcess holder = app.spawn(Crash.class)) {
      holder.expect("half done");
      System.out.printf(
          "Process %d holds the lock. It has taken 40 from one account and not yet paid the other.%n",
          holder.pid());
      CompletableFuture<Entry> next =
          CompletableFuture.supplyAsync(
              () ->
                  app.jooq.inTransaction(
                      app.locks.getScriptLock(),
                      WAIT.plusMillis(after),
                      tx ->
                          new Entry(
                              System.nanoTime(),
                              tx.select(DSL.sum(BALANCE))
                                  .from(ACCOUNT)
                                  .fetchSingle()
                                  .value1()
                                  .intValue())));
      Thread.sleep(after);
      BrokenPromise.unless(!next.isDone(), "the next caller to wait while the holder lives");

      long killedAt = System.nanoTime();
      holder.kill();
      Entry entry = next.get();
      long millis = NANOSECONDS.toMillis(entry.nanoTime() - killedAt);
      System.out.printf("Killed it. The next caller had the lock %d ms later.%n", millis);
      BrokenPromise.unless(entry.total() == 100, "the accounts to hold 100, not " + entry.total());
      BrokenPromise.unless(millis < 1_000, "the lock to be free within a second");
      System.out.println("The accounts hold 100 as before: the half-done write is gone.");
    }
  }
}
