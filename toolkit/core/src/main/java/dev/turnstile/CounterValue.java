package dev.turnstile;

/** A counter, or a sequence if it is not gapless, with the highest number it has given out. */
public record CounterValue(String name, boolean gapless, long value) {}
