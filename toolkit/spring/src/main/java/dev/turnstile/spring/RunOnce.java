package dev.turnstile.spring;

import dev.turnstile.Job;
import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Runs a {@code @Scheduled} method on one instance for each period of its schedule, as a {@link
 * Job}. With a cron expression the period is the firing time, and otherwise a span as long as the
 * fixed rate or delay. If the method is {@code @Transactional}, it cannot commit without the lock.
 */
@Documented
@Target(ElementType.METHOD)
@Retention(RetentionPolicy.RUNTIME)
public @interface RunOnce {
  /** The job's name. If empty, the class's simple name, a dot and the method's name. */
  String name() default "";

  /** How long to stand by while another instance runs it, and take over if that one fails. */
  String waitFor() default "0";
}
