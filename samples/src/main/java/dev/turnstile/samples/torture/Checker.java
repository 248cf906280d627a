package dev.turnstile.samples.torture;

import static dev.turnstile.samples.torture.Tables.CELL;
import static dev.turnstile.samples.torture.Tables.ID;
import static dev.turnstile.samples.torture.Tables.LEDGER;
import static dev.turnstile.samples.torture.Tables.OPERATION;
import static dev.turnstile.samples.torture.Tables.TOKEN;
import static dev.turnstile.samples.torture.Tables.VALUE;

import dev.turnstile.samples.App;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Compares what the workers were told with what the database has. */
final class Checker {
  private final Map<String, List<String>> history = new TreeMap<>();
  private final List<String> violations = new ArrayList<>();
  private final App app;

  Checker(Path file, App app) throws IOException {
    this.app = app;
    for (String line : Files.readAllLines(file)) {
      String[] entry = line.split(" ", 2);
      history.computeIfAbsent(entry[0], kind -> new ArrayList<>()).add(entry[1]);
    }
  }

  List<String> check() throws InterruptedException {
    history.forEach((kind, entries) -> System.out.printf("%10s %,d%n", kind, entries.size()));
    System.out.println(
        "Refused: "
            + entries("refused").stream()
                .collect(Collectors.groupingBy(name -> name, TreeMap::new, Collectors.counting())));
    checkCells();
    checkProperty();
    expectNone(entries("write").isEmpty() ? 1 : 0, "run without a single acknowledged write");
    expectNone(repeats(numbers("sequence")), "sequence numbers repeated");
    expectNone(repeats(numbers("token")), "fencing tokens repeated");
    expectNone(
        numbers("drift").stream().filter(drift -> drift != 0).count(), "readers saw a write");
    expectNone(Math.max(0, mostPermitsAtOnce() - Operations.PERMITS), "permits too many at once");
    entries("unexpected").stream()
        .distinct()
        .limit(10)
        .forEach(error -> violations.add("unexpected " + error));
    expectNone(locksLeft(), "locks left");
    return violations;
  }

  private void checkCells() {
    Set<Long> stored = app.dsl.select(OPERATION).from(LEDGER).fetchSet(OPERATION);
    expectNone(
        numbers("write").stream().filter(operation -> !stored.contains(operation)).count(),
        "acknowledged writes missing");
    for (int id = 0; id < Tables.CELLS; id++) {
      long value = app.dsl.select(VALUE).from(CELL).where(ID.eq(id)).fetchSingle().value1();
      expectNone(app.dsl.fetchCount(LEDGER, ID.eq(id)) - value, "updates lost in cell " + id);
      List<Long> tokens =
          app.dsl
              .select(TOKEN)
              .from(LEDGER)
              .where(ID.eq(id), TOKEN.isNotNull())
              .orderBy(VALUE)
              .fetch(TOKEN);
      expectNone(
          IntStream.range(1, tokens.size()).filter(i -> tokens.get(i) <= tokens.get(i - 1)).count(),
          "tokens that did not rise in cell " + id);
    }
    List<Long> drawn =
        app.dsl.select(VALUE).from(LEDGER).where(ID.eq(Tables.COUNTER)).orderBy(VALUE).fetch(VALUE);
    System.out.printf("Gapless numbers committed: %,d%n", drawn.size());
    expectNone(
        IntStream.range(0, drawn.size()).filter(i -> drawn.get(i) != i + 1).count(),
        "gapless numbers out of place");
    expectNone(
        app.locks.script().counter("c").current().orElse(0) - drawn.size(),
        "gapless numbers unaccounted for");
  }

  /**
   * Each update adds one, so a lost one shows as a value that was acknowledged twice, or is gone.
   */
  private void checkProperty() {
    long last =
        Long.parseLong(
            Objects.requireNonNullElse(app.locks.getScriptProperties().getProperty("n"), "0"));
    List<Long> values = numbers("property");
    expectNone(
        repeats(values) + values.stream().filter(value -> value > last).count(),
        "property updates lost");
  }

  private int mostPermitsAtOnce() {
    SortedMap<Long, Integer> changes = new TreeMap<>();
    for (String span : entries("permit")) {
      String[] ends = span.split(" ", 2);
      changes.merge(Long.parseLong(ends[0]), 1, Integer::sum);
      changes.merge(Long.parseLong(ends[1]), -1, Integer::sum);
    }
    int held = 0;
    int most = 0;
    for (int change : changes.values()) {
      held += change;
      most = Math.max(most, held);
    }
    return most;
  }

  private int locksLeft() throws InterruptedException {
    // A withdrawn wait may take the server a moment to notice.
    Thread.sleep(500);
    return app.locks.inspector().list().size();
  }

  private List<String> entries(String kind) {
    return history.getOrDefault(kind, List.of());
  }

  private List<Long> numbers(String kind) {
    return entries(kind).stream().map(Long::valueOf).toList();
  }

  private static long repeats(List<Long> numbers) {
    return numbers.size() - numbers.stream().distinct().count();
  }

  private void expectNone(long count, String what) {
    if (count != 0) {
      violations.add(count + " " + what);
    }
  }
}
