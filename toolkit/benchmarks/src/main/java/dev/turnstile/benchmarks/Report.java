package dev.turnstile.benchmarks;

import java.util.List;
import java.util.Locale;

/** Tables in Markdown. */
final class Report {
  private Report() {}

  static void printHeader(String... columns) {
    System.out.printf(
        "%n| %s |%n|%s%n", String.join(" | ", columns), "---|".repeat(columns.length));
  }

  static void printRow(String format, Object... cells) {
    System.out.println("| " + String.format(Locale.ROOT, format, cells) + " |");
  }

  private static String rate(double perSecond) {
    return String.format(Locale.ROOT, perSecond < 100 ? "%.1f" : "%,.0f", perSecond);
  }

  static void printDetailHeader() {
    printHeader(
        "Workload",
        "Contender",
        "Median a second",
        "Slowest to fastest round",
        "p99 (ms)",
        "Connections");
  }

  static void printDetail(Comparison result) {
    for (Comparison.Score score : result.scores()) {
      printRow(
          "%s | %s | %s | %s to %s | %.2f | %d",
          score.equals(result.turnstile()) ? result.workload().name() : "",
          score.contender().name(),
          rate(score.median()),
          rate(score.slowest()),
          rate(score.fastest()),
          score.p99Millis(),
          score.connections());
    }
  }

  static void printSummary(List<Comparison> results) {
    printHeader("Workload", "Turnstile, a second", "Times the baseline", "Times the best peer");
    for (Comparison result : results) {
      double rate = result.turnstile().median();
      printRow(
          "%s | %s | %.2f | %s",
          result.workload().name(),
          rate(rate),
          rate / result.baseline().median(),
          result
              .bestPeer()
              .map(
                  peer ->
                      String.format(
                          Locale.ROOT, "%.1f (%s)", rate / peer.median(), peer.contender().name()))
              .orElse(""));
    }
  }
}
