package dev.turnstile.samples.torture;

import dev.turnstile.samples.App;
import dev.turnstile.testing.EmbeddedServer;
import dev.turnstile.testing.JavaProcess;
import dev.turnstile.testing.TcpProxy;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.Supplier;
import org.jooq.SQLDialect;
import org.jooq.impl.DSL;

/** Brings about the faults, in shuffled rounds of one each. */
final class Nemesis implements AutoCloseable {
  private enum Fault {
    KILL,
    FREEZE,
    TERMINATE,
    FREEZE_AND_TERMINATE,
    CUT,
    CRASH
  }

  private final EmbeddedServer server;
  private final TcpProxy network;
  private final List<JavaProcess> workers;
  private final Supplier<JavaProcess> hire;
  private final Random random;
  private final Map<Fault, Integer> struck = new ConcurrentSkipListMap<>();

  Nemesis(
      EmbeddedServer server,
      TcpProxy network,
      List<JavaProcess> workers,
      Supplier<JavaProcess> hire,
      Random random) {
    this.server = server;
    this.network = network;
    this.workers = new ArrayList<>(workers);
    this.hire = hire;
    this.random = random;
  }

  String struck() {
    return struck.toString().toLowerCase(Locale.ROOT).replace('_', ' ');
  }

  void strikeUntil(Instant end) throws InterruptedException {
    for (JavaProcess worker : workers) {
      worker.expect("working");
    }
    List<Fault> round = new ArrayList<>(List.of(Fault.values()));
    do {
      Collections.shuffle(round, random);
      for (Fault fault : round) {
        Thread.sleep(random.nextLong(300, 1_000));
        strike(fault, random.nextInt(workers.size()), random.nextLong(200, 1_500));
        struck.merge(fault, 1, Integer::sum);
      }
    } while (Instant.now().isBefore(end));
  }

  private void strike(Fault fault, int index, long millis) throws InterruptedException {
    JavaProcess victim = workers.get(index);
    switch (fault) {
      case KILL -> {
        victim.close();
        workers.set(index, hire.get());
        workers.get(index).expect("working");
      }
      case FREEZE, FREEZE_AND_TERMINATE -> {
        victim.signal("STOP");
        if (fault == Fault.FREEZE_AND_TERMINATE) {
          // Spares its open transactions, which then outlive the locks they began under.
          terminate("state = 'idle' and application_name like ?", "%:" + victim.pid() + "@%");
        }
        Thread.sleep(millis);
        victim.signal("CONT");
      }
      case TERMINATE -> {
        for (int i = 0; i < 5; i++, Thread.sleep(millis / 10)) {
          terminate("application_name like 'turnstile:%' and (pid + ?) % 3 = 0", i + millis);
        }
      }
      case CUT -> network.cut();
      case CRASH -> {
        server.crash();
        server.resume();
      }
    }
  }

  private void terminate(String condition, Object value) {
    DSL.using(App.unpooled(server.url()), SQLDialect.POSTGRES)
        .fetch("select pg_terminate_backend(pid) from pg_stat_activity where " + condition, value);
  }

  /** Has the workers finish what they are doing, and stay. */
  void quietWorkers() throws InterruptedException {
    workers.forEach(worker -> worker.send("stop"));
    for (JavaProcess worker : workers) {
      worker.expect("idle");
    }
  }

  @Override
  public void close() {
    workers.forEach(JavaProcess::close);
  }
}
