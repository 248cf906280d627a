package dev.turnstile.cli;

import dev.turnstile.JobPeriod;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Reads {@code --once}. A period that is mistaken for a label would run only once ever. */
final class Periods {
  private static final String UNSUPPORTED =
      "(week|month|year)(ly)?|minute|[\\d.]+ ?(mos?|months?|y|yrs?|years?)";

  private Periods() {}

  /** Empty for a label. A bare number is one too, such as a year. */
  static Optional<JobPeriod> parse(String given, @Nullable ZoneId zone) {
    String word = given.strip().toLowerCase(Locale.ROOT);
    if (word.matches("day|daily")) {
      return Optional.of(JobPeriod.day(Objects.requireNonNullElse(zone, ZoneOffset.UTC)));
    }
    if (zone != null) {
      throw new Failure(Failure.USAGE, "--zone goes only with --once day");
    }
    if (word.matches(UNSUPPORTED)) {
      throw new Failure(
          Failure.USAGE,
          "--once "
              + given
              + " would be a label, and run only once ever. Give a length such as 7d, or a label that changes, such as \"$(date -u +%Y-%m)\"");
    }
    if (word.matches("hour|hourly")) {
      return Optional.of(JobPeriod.hour());
    }
    return Durations.isBareNumber(word)
        ? Optional.empty()
        : Durations.tryParse(word).map(JobPeriod::every);
  }
}
