package dev.turnstile;

/** A semaphore across processes. A thread holds one permit, however deeply its holds nest. */
public interface Permits extends Acquirable {
  LockName name();

  int permits();
}
