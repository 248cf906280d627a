package dev.turnstile.ownership;

import dev.turnstile.LockEvent;
import dev.turnstile.queue.Target;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Tells the listeners, whose failure touches no lock. */
public final class Events {
  private static final Logger log = LoggerFactory.getLogger(Events.class);

  private final List<Consumer<LockEvent>> listeners;

  public Events(List<Consumer<LockEvent>> listeners) {
    this.listeners = listeners;
  }

  public void tell(LockEvent.Type type, Target target, Duration duration) {
    for (Consumer<LockEvent> listener : listeners) {
      try {
        listener.accept(new LockEvent(type, target.name(), duration));
      } catch (RuntimeException | Error e) {
        log.warn("A listener failed on {} of {}", type, target, e);
      }
    }
  }
}
