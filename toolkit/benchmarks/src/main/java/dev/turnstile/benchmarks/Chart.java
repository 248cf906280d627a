package dev.turnstile.benchmarks;

import java.awt.BasicStroke;
import java.awt.Color;
import java.io.IOException;
import java.nio.file.Path;
import java.text.DecimalFormat;
import java.util.List;
import org.jfree.chart.ChartFactory;
import org.jfree.chart.ChartUtils;
import org.jfree.chart.JFreeChart;
import org.jfree.chart.axis.LogAxis;
import org.jfree.chart.axis.NumberTickUnit;
import org.jfree.chart.labels.StandardCategoryItemLabelGenerator;
import org.jfree.chart.plot.CategoryPlot;
import org.jfree.chart.plot.PlotOrientation;
import org.jfree.chart.plot.ValueMarker;
import org.jfree.chart.renderer.category.BarRenderer;
import org.jfree.chart.renderer.category.StandardBarPainter;
import org.jfree.data.category.DefaultCategoryDataset;

/** Bars that grow both ways from the baseline, on a logarithmic scale. */
final class Chart {
  private Chart() {}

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
            null, null, null, ratios, PlotOrientation.HORIZONTAL, true, false, false);
    CategoryPlot plot = chart.getCategoryPlot();
    plot.setBackgroundPaint(Color.WHITE);
    plot.setRangeGridlinePaint(Color.LIGHT_GRAY);
    plot.getDomainAxis().setMaximumCategoryLabelWidthRatio(0.6f);
    LogAxis axis = new LogAxis("Throughput, as a multiple of hand-written SQL");
    axis.setBase(2);
    axis.setRange(0.125, 128);
    axis.setTickUnit(new NumberTickUnit(1));
    axis.setNumberFormatOverride(new DecimalFormat("0.###"));
    plot.setRangeAxis(axis);
    plot.addRangeMarker(new ValueMarker(1, Color.BLACK, new BasicStroke(1)));
    BarRenderer bars = (BarRenderer) plot.getRenderer();
    bars.setBarPainter(new StandardBarPainter());
    bars.setSeriesPaint(0, new Color(0x1F6FEB));
    bars.setSeriesPaint(1, new Color(0x9AA4B2));
    bars.setItemMargin(0);
    bars.setBase(1);
    bars.setDefaultItemLabelGenerator(
        new StandardCategoryItemLabelGenerator("{2}", new DecimalFormat("0.00")));
    bars.setDefaultItemLabelsVisible(true);
    ChartUtils.saveChartAsPNG(file.toFile(), chart, 1000, 120 + 42 * results.size());
  }
}
