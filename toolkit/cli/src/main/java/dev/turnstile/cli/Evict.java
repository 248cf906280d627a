package dev.turnstile.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.turnstile.Inspector;
import dev.turnstile.LockName;
import dev.turnstile.LockService;
import dev.turnstile.LockStatus;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "evict",
    description =
        "Ends the database session that holds a lock, after showing all that it would lose.")
final class Evict extends Subcommand implements Callable<Integer> {
  @Option(
      names = {"-y", "--yes"},
      description = "Do not ask.")
  boolean yes;

  @Option(names = "--backend", description = "Only this one of several holders.")
  @Nullable Integer only;

  @Parameters(paramLabel = "LOCK")
  LockName name;

  @Override
  public Integer call() throws IOException {
    BufferedReader answers = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    try (LockService locks = main.database.open(name.script())) {
      Inspector inspector = locks.inspector();
      // Whoever holds a semaphore's queue is only next in line.
      List<Integer> holders =
          inspector.show(name).stream()
              .filter(lock -> !lock.kind().equals("semaphore"))
              .flatMap(lock -> lock.holders().stream())
              .map(LockStatus.Session::backend)
              .filter(backend -> only == null || backend.equals(only))
              .distinct()
              .toList();
      if (holders.isEmpty()) {
        throw new Failure(
            Failure.NO, name + " is not held" + (only == null ? "" : " by backend " + only));
      }
      for (int backend : holders) {
        Output.OUT.println("Ending backend " + backend + " frees:");
        Output.printTable(LockTable.rows(heldBy(inspector, backend)), Output.OUT);
        if (!yes && !confirm(answers)) {
          throw new Failure(
              Failure.NO, "Backend " + backend + " was left alone. Answer y, or give --yes");
        }
        if (!inspector.evict(name, backend)) {
          throw new Failure(
              Failure.NO,
              "Backend " + backend + " no longer holds " + name + ", and was left alone");
        }
        Output.message("Ended backend " + backend);
      }
    }
    return 0;
  }

  private List<LockStatus> heldBy(Inspector inspector, int backend) {
    List<LockStatus> held = new ArrayList<>();
    for (LockStatus lock : inspector.list()) {
      String path = Objects.equals(lock.key(), name.key()) ? name.toString() : lock.path();
      lock.holders().stream()
          .filter(holder -> holder.backend() == backend)
          .findAny()
          .ifPresent(
              holder ->
                  held.add(
                      new LockStatus(lock.key(), path, lock.kind(), List.of(holder), List.of())));
    }
    if (held.isEmpty()) {
      throw new Failure(Failure.NO, "Backend " + backend + " has just released " + name);
    }
    return held;
  }

  private static boolean confirm(BufferedReader answers) throws IOException {
    Output.ERR.print("End it? [y/N] ");
    Output.ERR.flush();
    return String.valueOf(answers.readLine()).strip().matches("(?i)y|yes");
  }
}
