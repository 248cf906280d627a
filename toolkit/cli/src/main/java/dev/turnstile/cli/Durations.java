package dev.turnstile.cli;

import static java.time.Duration.ofMillis;
import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.format.DateTimeParseException;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Durations as people type them: {@code 5}, {@code 1.5}, {@code 500ms}, {@code 2m} or ISO-8601. */
final class Durations {
  private static final Pattern SHORT = Pattern.compile("(\\d+\\.?\\d*|\\.\\d+) ?(ms|s|m|min|h|d|)");
  private static final Map<String, Long> MILLIS =
      Map.of(
          "ms",
          1L,
          "",
          1_000L,
          "s",
          1_000L,
          "m",
          60_000L,
          "min",
          60_000L,
          "h",
          3_600_000L,
          "d",
          86_400_000L);

  private Durations() {}

  static Duration parse(String text) {
    return tryParse(text)
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    "'" + text + "' is not a duration. Write 5, 1.5, 500ms, 2m, 3h, 7d or PT2M"));
  }

  static Optional<Duration> tryParse(String text) {
    Matcher parts = SHORT.matcher(text.strip().toLowerCase(Locale.ROOT));
    if (parts.matches()) {
      double millis =
          Double.parseDouble(parts.group(1)) * requireNonNull(MILLIS.get(parts.group(2)));
      return Optional.of(ofMillis(Math.round(millis)));
    }
    try {
      return Optional.of(Duration.parse(text.strip())).filter(duration -> !duration.isNegative());
    } catch (DateTimeParseException e) {
      return Optional.empty();
    }
  }
}
