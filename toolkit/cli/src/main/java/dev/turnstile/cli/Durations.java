package dev.turnstile.cli;

import static java.time.Duration.ofMillis;
import static java.util.stream.Collectors.joining;

import java.time.Duration;
import java.time.format.DateTimeParseException;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Durations as people type them: {@code 1.5}, {@code 500ms}, {@code 1h30m} or ISO-8601. */
final class Durations {
  private record Unit(String names, Duration length) {}

  private static final String NUMBER = "(\\d+\\.?\\d*|\\.\\d+)";
  private static final List<Unit> UNITS =
      List.of(
          new Unit("w|weeks?", Duration.ofDays(7)),
          new Unit("d|days?", Duration.ofDays(1)),
          new Unit("h|hrs?|hours?", Duration.ofHours(1)),
          new Unit("m|mins?|minutes?", Duration.ofMinutes(1)),
          new Unit("s|secs?|seconds?", Duration.ofSeconds(1)),
          new Unit("ms", ofMillis(1)));
  private static final Pattern IN_UNITS =
      Pattern.compile(
          UNITS.stream()
              .map(unit -> "(?:" + NUMBER + " ?(?:" + unit.names() + ") ?)?")
              .collect(joining()));

  private Durations() {}

  static Duration parse(String text) {
    return tryParse(text)
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    "'"
                        + text
                        + "' is not a duration. Write 5, 1.5, 500ms, 2m, 1h30m, 7d or PT2M"));
  }

  static boolean isBareNumber(String text) {
    return text.strip().matches(NUMBER);
  }

  static Optional<Duration> tryParse(String text) {
    String lower = text.strip().toLowerCase(Locale.ROOT);
    Matcher parts = IN_UNITS.matcher(isBareNumber(lower) ? lower + "s" : lower);
    if (!lower.isEmpty() && parts.matches()) {
      double millis = 0;
      for (int i = 0; i < UNITS.size(); i++) {
        String count = parts.group(i + 1);
        millis += count == null ? 0 : Double.parseDouble(count) * UNITS.get(i).length().toMillis();
      }
      return Optional.of(ofMillis(Math.round(millis)));
    }
    try {
      return Optional.of(Duration.parse(text.strip())).filter(duration -> !duration.isNegative());
    } catch (DateTimeParseException e) {
      return Optional.empty();
    }
  }
}
