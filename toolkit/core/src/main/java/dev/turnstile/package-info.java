/**
 * Locks, blocks, counters and properties on PostgreSQL. Start at {@link dev.turnstile.LockService}.
 */
@NullMarked
package dev.turnstile;

import org.jspecify.annotations.NullMarked;
