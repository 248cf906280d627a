package dev.turnstile;

import java.util.stream.LongStream;

/** Consecutive numbers, both ends included. */
public record NumberRange(long first, long last) {
  public long size() {
    return last - first + 1;
  }

  public LongStream stream() {
    return LongStream.rangeClosed(first, last);
  }
}
