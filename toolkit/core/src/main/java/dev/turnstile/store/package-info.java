/** The SQL of counters, properties and job runs. */
@NullMarked
package dev.turnstile.store;

import org.jspecify.annotations.NullMarked;
