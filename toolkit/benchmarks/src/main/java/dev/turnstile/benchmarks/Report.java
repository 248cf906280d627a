package dev.turnstile.benchmarks;

import java.awt.Color;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import org.jfree.chart.ChartFactory;
import org.jfree.chart.ChartUtils;
import org.jfree.chart.JFreeChart;
import org.jfree.chart.labels.StandardCategoryItemLabelGenerator;
import org.jfree.chart.plot.CategoryPlot;
import org.jfree.chart.plot.PlotOrientation;
import org.jfree.chart.renderer.category.BarRenderer;
import org.jfree.chart.renderer.category.StandardBarPainter;
import org.jfree.data.category.DefaultCategoryDataset;

/** Tables in Markdown, and the chart. */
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

  static void draw(List<Comparison> results, Path file) throws IOException {
    DefaultCategoryDataset ratios = new DefaultCategoryDataset();
    for (Comparison result : results) {
      double baseline = result.baseline().median();
      ratios.addValue(
          result.turnstile().median() / baseline, "Turnstile", result.workload().name());
      result
          .bestPeer()
          .ifPresent(
              peer ->
                  ratios.addValue(
                      peer.median() / baseline, "The best peer", result.workload().name()));
    }
    JFreeChart chart =
        ChartFactory.createBarChart(
            null,
            null,
            "Throughput, as a multiple of hand-written SQL",
            ratios,
            PlotOrientation.HORIZONTAL,
            true,
            false,
            false);
    CategoryPlot plot = chart.getCategoryPlot();
    plot.setBackgroundPaint(Color.WHITE);
    plot.setRangeGridlinePaint(Color.LIGHT_GRAY);
    plot.getDomainAxis().setMaximumCategoryLabelWidthRatio(0.6f);
    plot.getRangeAxis().setUpperMargin(0.1);
    BarRenderer bars = (BarRenderer) plot.getRenderer();
    bars.setBarPainter(new StandardBarPainter());
    bars.setSeriesPaint(0, new Color(0x1F6FEB));
    bars.setSeriesPaint(1, new Color(0x9AA4B2));
    bars.setItemMargin(0);
    bars.setDefaultItemLabelGenerator(
        new StandardCategoryItemLabelGenerator("{2}", new java.text.DecimalFormat("0.00")));
    bars.setDefaultItemLabelsVisible(true);
    ChartUtils.saveChartAsPNG(file.toFile(), chart, 1000, 120 + 42 * results.size());
  }
}
