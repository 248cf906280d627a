/** Transaction-level locks, and the blocks built on them. */
@NullMarked
package dev.turnstile.transaction;

import org.jspecify.annotations.NullMarked;
