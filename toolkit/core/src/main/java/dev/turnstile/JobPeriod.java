package dev.turnstile;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneId;

/** Divides time into named periods. */
@FunctionalInterface
public interface JobPeriod {
  /** The name of the period that holds this instant. */
  String at(Instant instant);

  /** Calendar days in a zone, named like {@code 2027-01-02}. */
  static JobPeriod day(ZoneId zone) {
    requireNonNull(zone, "zone");
    return instant -> LocalDate.ofInstant(instant, zone).toString();
  }

  static JobPeriod hour() {
    return every(Duration.ofHours(1));
  }

  /**
   * Spans of whole seconds from the epoch, named by their start, like {@code 2027-01-02T17:15:00Z}.
   */
  static JobPeriod every(Duration length) {
    long seconds = length.toSeconds();
    if (seconds < 1 || length.toNanosPart() != 0) {
      throw new IllegalArgumentException(
          "A period must be a whole number of seconds, not " + length);
    }
    return instant ->
        Instant.ofEpochSecond(Math.floorDiv(instant.getEpochSecond(), seconds) * seconds)
            .toString();
  }
}
