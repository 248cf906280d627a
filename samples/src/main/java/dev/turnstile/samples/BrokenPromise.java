package dev.turnstile.samples;

/** A scenario found something that Turnstile promises will not happen. */
public final class BrokenPromise extends RuntimeException {
  private static final long serialVersionUID = 1;

  private BrokenPromise(String message) {
    super(message);
  }

  public static void unless(boolean held, String expectation) {
    if (!held) {
      throw new BrokenPromise("expected " + expectation);
    }
  }
}
