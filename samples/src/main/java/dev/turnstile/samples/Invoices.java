package dev.turnstile.samples;

import static java.time.Duration.ofSeconds;

import dev.turnstile.Scope;
import dev.turnstile.jooq.JooqLocks;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jooq.Field;
import org.jooq.Table;
import org.jooq.impl.DSL;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "invoices",
    description = "Gapless numbers under rollbacks, beside a sequence's gaps.")
final class Invoices extends Scenario {
  private static final Table<?> INVOICE = DSL.table("invoice");
  private static final Field<Long> GAPLESS = DSL.field("gapless", Long.class);
  private static final Field<Long> SEQUENCED = DSL.field("sequenced", Long.class);

  @Option(
      names = "--orders",
      description = "How many orders each clerk enters. Every third is declined.")
  int orders = 30;

  @Option(names = "--clerks", description = "How many threads enter them.")
  int clerks = 4;

  private static final class PaymentDeclined extends RuntimeException {
    private static final long serialVersionUID = 1;
  }

  private static boolean enter(App app, int order) {
    Scope shop = app.locks.script();
    try {
      app.dsl.transaction(
          tx -> {
            // The counter needs no lock: its row keeps other draws waiting until this commit.
            long gapless = JooqLocks.using(tx.dsl()).next(shop.counter("invoice"));
            tx.dsl()
                .insertInto(INVOICE)
                .set(GAPLESS, gapless)
                .set(SEQUENCED, shop.sequence("reference").next())
                .execute();
            if (order % 3 == 2) {
              throw new PaymentDeclined();
            }
          });
      return true;
    } catch (PaymentDeclined rolledBack) {
      return false;
    }
  }

  @Override
  void play(App app) throws Exception {
    atLeast(1, "--orders", orders);
    atLeast(1, "--clerks", clerks);
    app.dsl.createTable(INVOICE).columns(GAPLESS, SEQUENCED).execute();
    Callable<Long> clerk =
        () -> IntStream.rangeClosed(1, orders).filter(order -> enter(app, order)).count();
    long committed;
    try (Progress progress =
        new Progress(ofSeconds(3), () -> app.dsl.fetchCount(INVOICE) + " invoices")) {
      committed =
          together(Collections.nCopies(clerks, clerk)).stream().mapToLong(Long::longValue).sum();
    }
    System.out.printf(
        "%d orders were committed and %d rolled back.%n",
        committed, (long) clerks * orders - committed);
    List<Long> gapless = show(app, "counter:", GAPLESS);
    List<Long> sequenced = show(app, "sequence:", SEQUENCED);
    BrokenPromise.unless(
        gapless.equals(LongStream.rangeClosed(1, committed).boxed().toList()),
        "the counter to leave no gap");
    BrokenPromise.unless(Set.copyOf(sequenced).size() == committed, "the sequence not to repeat");
  }

  private static List<Long> show(App app, String title, Field<Long> column) {
    List<Long> numbers = app.dsl.select(column).from(INVOICE).orderBy(column).fetch(column);
    long last = numbers.get(numbers.size() - 1);
    String start = numbers.stream().limit(14).map(String::valueOf).collect(Collectors.joining(" "));
    System.out.printf(
        "%-9s %s ... %d, with %d numbers missing%n", title, start, last, last - numbers.size());
    return numbers;
  }
}
