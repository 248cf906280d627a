package dev.turnstile.samples;

import dev.turnstile.Hold;
import dev.turnstile.Lock;
import dev.turnstile.LockService;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "scopes", description = "Who excludes whom.")
final class Scopes extends Scenario {
  @Option(
      names = "--ids",
      split = ",",
      paramLabel = "ID",
      description = "The ids to use, for documents and users alike.")
  List<String> ids = List.of("1", "2");

  private List<Lock> locksOf(LockService locks) {
    Stream<Lock> ofScript = Stream.of(locks.getScriptLock(), locks.script().lock("stock"));
    Stream<Lock> byId =
        Stream.concat(
            ids.stream().map(locks::getDocumentLock), ids.stream().map(locks::getUserLock));
    return Stream.concat(ofScript, byId).distinct().toList();
  }

  @Override
  void play(App app) {
    try (App other = app.twin()) {
      List<Lock> tried = locksOf(other.locks);
      System.out.println(
          row(Stream.concat(Stream.of("held \\ tried"), tried.stream().map(Scopes::label))));
      for (Lock held : locksOf(app.locks)) {
        List<String> cells = new ArrayList<>(List.of(label(held)));
        try (Hold hold = held.acquire(WAIT)) {
          for (Lock lock : tried) {
            boolean free = lock.tryLock(0);
            lock.releaseLock();
            cells.add(free ? "free" : "BUSY");
            BrokenPromise.unless(
                free != lock.name().equals(held.name()),
                "only the same name to exclude, unlike " + held + " and " + lock);
          }
        }
        System.out.println(row(cells.stream()));
      }
    }
  }

  private static String label(Lock lock) {
    return lock.toString().substring(lock.toString().indexOf('/') + 1);
  }

  private static String row(Stream<String> cells) {
    return cells.map("%-13s"::formatted).collect(Collectors.joining(" ")).stripTrailing();
  }
}
