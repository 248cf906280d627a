package dev.turnstile.spring;

import dev.turnstile.LockService;
import dev.turnstile.LockStatus;
import java.util.List;
import org.springframework.boot.actuate.endpoint.annotation.Endpoint;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;

/**
 * The actuator endpoint {@code locks}. It names holders and ids, so it is not exposed by default.
 */
@Endpoint(id = "locks")
public final class LocksEndpoint {
  private final LockService locks;

  LocksEndpoint(LockService locks) {
    this.locks = locks;
  }

  @ReadOperation
  public List<LockStatus> locks() {
    return locks.inspector().list();
  }
}
