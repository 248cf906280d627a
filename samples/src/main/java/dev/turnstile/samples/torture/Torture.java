package dev.turnstile.samples.torture;

import static java.time.Duration.ofSeconds;

import dev.turnstile.migrations.Migrations;
import dev.turnstile.samples.App;
import dev.turnstile.samples.BrokenPromise;
import dev.turnstile.samples.Progress;
import dev.turnstile.samples.Samples;
import dev.turnstile.testing.EmbeddedServer;
import dev.turnstile.testing.JavaProcess;
import dev.turnstile.testing.TcpProxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParentCommand;

/** Runs workers under faults, on a server that it starts itself, and checks their history. */
@Command(
    name = "torture",
    description =
        "Mixes every kind of lock and counter under random faults, and checks the history.")
public final class Torture implements Callable<Integer> {
  @ParentCommand Samples samples;

  @Option(
      names = "--seconds",
      description = "How long it runs. It goes on until each kind of fault has struck once.")
  int seconds = 30;

  @Option(names = "--seed", description = "Decides the faults and each thread's operations.")
  long seed = 1;

  @Option(names = "--workers", description = "How many JVMs take part, with four threads each.")
  int workers = 3;

  @Option(
      names = "--weak",
      description = "The control: use a lease in place of Turnstile. It should fail.")
  boolean weak;

  @Override
  public Integer call() throws Exception {
    if (samples.url() != null || workers < 2) {
      throw new IllegalArgumentException(
          "torture needs two workers or more, and takes no --url: it crashes its server");
    }
    Path history = Files.createTempFile("turnstile-history", ".txt");
    history.toFile().deleteOnExit();
    try (EmbeddedServer server = EmbeddedServer.startDurable();
        TcpProxy network = new TcpProxy(server.url());
        App direct = new App(server.url(), "torture");
        App proxied = new App(network.url(), "torture")) {
      Migrations.migrate(App.unpooled(server.url()));
      Tables.create(direct.dsl);
      Random random = new Random(seed);
      Supplier<JavaProcess> hire =
          () ->
              proxied.spawn(
                  Worker.class,
                  Long.toString(random.nextLong()),
                  history.toString(),
                  Boolean.toString(weak));
      try (Nemesis nemesis =
          new Nemesis(
              server, network, Stream.generate(hire).limit(workers).toList(), hire, random)) {
        Instant end = Instant.now().plusSeconds(seconds);
        try (Progress progress =
            new Progress(
                ofSeconds(10),
                () ->
                    Duration.between(Instant.now(), end).toSeconds()
                        + " s left, "
                        + nemesis.struck())) {
          nemesis.strikeUntil(end);
        }
        nemesis.quietWorkers();
        System.out.println("Faults: " + nemesis.struck());
        // The workers are still alive, so a lock that one of them leaked would still be there.
        List<String> violations = new Checker(history, direct).check();
        violations.forEach(violation -> System.out.println("Violation: " + violation));
        BrokenPromise.unless(violations.isEmpty(), "a clean history");
      }
    }
    System.out.println("The history is clean.");
    return 0;
  }
}
