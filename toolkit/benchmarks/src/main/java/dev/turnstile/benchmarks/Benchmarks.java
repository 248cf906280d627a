package dev.turnstile.benchmarks;

import static java.time.Duration.ofMillis;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.regex.Pattern;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Runs the workloads and probes, and prints their results as Markdown. */
@Command(
    name = "toolkit/benchmarks/run",
    showDefaultValues = true,
    description = "Times Turnstile beside hand-written SQL and its peers.")
public final class Benchmarks implements Callable<Integer> {
  /** A part of the benchmark. */
  enum Suite {
    MAIN,
    PROBES,
    FEATURES,
    INTERFACES
  }

  @Option(
      names = {"-h", "--help"},
      usageHelp = true,
      description = "Show this help.")
  boolean help;

  @Option(names = "--suite", split = ",", description = "Any of ${COMPLETION-CANDIDATES}.")
  List<Suite> suites = List.of(Suite.values());

  @Option(
      names = "--only",
      paramLabel = "REGEX",
      description = "Run only the workloads that match.")
  Pattern only = Pattern.compile("");

  @Option(names = "--no-peers", description = "Compare with the baseline alone.")
  boolean noPeers;

  @Option(names = "--rounds", description = "Timed rounds for each contender.")
  int rounds = 5;

  @Option(names = "--millis", description = "The length of a round.")
  int millis = 600;

  @Option(names = "--chart", description = "Where to draw the main suite.")
  Path chart = Path.of("toolkit/benchmarks/target/performance.png");

  public static void main(String[] arguments) {
    System.setProperty("org.jooq.no-logo", "true");
    System.setProperty("org.jooq.no-tips", "true");
    System.exit(
        new CommandLine(new Benchmarks())
            .setCaseInsensitiveEnumValuesAllowed(true)
            .execute(arguments));
  }

  @Override
  public Integer call() throws Exception {
    try (Servers servers = new Servers()) {
      System.out.printf(
          "Java %s, %d cores, %s%n",
          Runtime.version(),
          Runtime.getRuntime().availableProcessors(),
          System.getProperty("os.arch"));
      if (suites.contains(Suite.MAIN)) {
        List<Comparison> results = compare(servers, MainWorkloads.all());
        Report.printSummary(results);
        Chart.draw(results, chart);
      }
      if (suites.contains(Suite.FEATURES)) {
        Report.printSummary(compare(servers, FeatureWorkloads.all()));
      }
      if (suites.contains(Suite.INTERFACES)) {
        List<Workload> workloads = new ArrayList<>(SpringWorkloads.all());
        workloads.addAll(CommandWorkloads.all());
        Report.printSummary(compare(servers, workloads));
      }
      if (suites.contains(Suite.PROBES)) {
        SpringWorkloads.probeBystander(servers);
        ScaleProbes.run(servers);
        ProcessProbes.run(servers);
      }
    }
    return 0;
  }

  private List<Comparison> compare(Servers servers, List<Workload> workloads) throws Exception {
    List<Comparison> results = new ArrayList<>();
    Report.printDetailHeader();
    for (Workload workload : workloads) {
      if (only.matcher(workload.name()).find()) {
        results.add(
            Comparison.run(
                noPeers ? workload.withoutPeers() : workload, servers, rounds, ofMillis(millis)));
        Report.printDetail(results.get(results.size() - 1));
      }
    }
    return results;
  }
}
