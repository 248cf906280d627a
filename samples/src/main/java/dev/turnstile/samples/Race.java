package dev.turnstile.samples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.Duration.ofSeconds;
import static org.jooq.impl.DSL.countDistinct;
import static org.jooq.impl.DSL.max;

import dev.turnstile.testing.JavaProcess;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.List;
import java.util.stream.Stream;
import org.jooq.DSLContext;
import org.jooq.Field;
import org.jooq.Table;
import org.jooq.impl.DSL;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "race",
    description = "Processes issue tickets, first without the lock and then with it.")
final class Race extends Scenario {
  private static final Table<?> TICKET = DSL.table("ticket");
  private static final Field<Long> NUMBER = DSL.field("number", Long.class);

  @Option(names = "--processes", description = "How many JVMs take part.")
  int processes = 3;

  @Option(names = "--tickets", description = "How many tickets each of them issues.")
  int tickets = 200;

  /** Read, compute, write. Two callers that read at the same time issue the same number. */
  private static void issueTicket(DSLContext db) {
    Long last = db.select(max(NUMBER)).from(TICKET).fetchSingle().value1();
    db.insertInto(TICKET).set(NUMBER, last == null ? 1 : last + 1).execute();
  }

  /** One of the processes. */
  public static void main(String[] arguments) throws IOException {
    try (App app = App.inChild();
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, UTF_8))) {
      app.dsl.fetchCount(TICKET);
      System.out.println("ready");
      for (String order = orders.readLine(); order != null; order = orders.readLine()) {
        for (int i = 1; i <= Integer.parseInt(arguments[0]); i++) {
          if (order.equals("with")) {
            app.jooq.useTransaction(app.locks.getScriptLock(), WAIT, Race::issueTicket);
          } else {
            issueTicket(app.dsl);
          }
          if (i % 1_000 == 0) {
            System.out.println("working");
          }
        }
        System.out.println("done");
      }
    }
  }

  @Override
  void play(App app) throws InterruptedException {
    atLeast(1, "--processes", processes);
    atLeast(1, "--tickets", tickets);
    app.dsl.createTable(TICKET).column(NUMBER).execute();
    app.dsl.createIndex().on(TICKET, NUMBER).execute();
    List<JavaProcess> sellers =
        Stream.generate(() -> app.spawn(Race.class, Integer.toString(tickets)))
            .limit(processes)
            .toList();
    try {
      for (JavaProcess seller : sellers) {
        seller.expect("ready");
      }
      round(app, sellers, "without");
      int distinct = round(app, sellers, "with");
      BrokenPromise.unless(distinct == processes * tickets, "every ticket to have its own number");
    } finally {
      sellers.forEach(JavaProcess::close);
    }
  }

  private static int round(App app, List<JavaProcess> sellers, String order)
      throws InterruptedException {
    app.dsl.truncate(TICKET).execute();
    sellers.forEach(seller -> seller.send(order));
    try (Progress progress =
        new Progress(ofSeconds(3), () -> app.dsl.fetchCount(TICKET) + " tickets")) {
      for (JavaProcess seller : sellers) {
        while (!seller.readLine().equals("done")) {
          Thread.onSpinWait();
        }
      }
    }
    int issued = app.dsl.fetchCount(TICKET);
    int distinct = app.dsl.select(countDistinct(NUMBER)).from(TICKET).fetchSingle().value1();
    System.out.printf(
        "%-17s %d tickets from %d processes, %d duplicates%n",
        order + " the lock:", issued, sellers.size(), issued - distinct);
    return distinct;
  }
}
