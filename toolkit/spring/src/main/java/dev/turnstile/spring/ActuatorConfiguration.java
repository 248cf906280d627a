package dev.turnstile.spring;

import dev.turnstile.Lock;
import dev.turnstile.LockName;
import dev.turnstile.LockService;
import io.micrometer.core.instrument.MeterRegistry;
import java.time.Duration;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.actuate.autoconfigure.endpoint.condition.ConditionalOnAvailableEndpoint;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.health.autoconfigure.contributor.ConditionalOnEnabledHealthIndicator;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Metrics, health and the endpoint, each if the application has what it needs. */
@Configuration(proxyBeanMethods = false)
final class ActuatorConfiguration {
  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(MeterRegistry.class)
  static final class Metrics {
    @Bean
    LockMetrics turnstileMetrics(ObjectProvider<LockService> service) {
      return new LockMetrics(service);
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(HealthIndicator.class)
  static final class Healthy {
    /** A shared lock, so that instances which check at the same time do not fail each other. */
    @Bean
    @ConditionalOnEnabledHealthIndicator("turnstile")
    HealthIndicator turnstileHealthIndicator(LockService locks) {
      Lock probe = locks.lock(LockName.parse("turnstile-health")).shared();
      return () -> {
        try {
          return probe.inTransaction(Duration.ZERO, transaction -> Health.up().build());
        } catch (RuntimeException e) {
          return Health.down(e).build();
        }
      };
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(ConditionalOnAvailableEndpoint.class)
  static final class Endpoints {
    @Bean
    @ConditionalOnAvailableEndpoint
    LocksEndpoint turnstileLocksEndpoint(LockService locks) {
      return new LocksEndpoint(locks);
    }
  }
}
