/** Turnstile for jOOQ. */
@NullMarked
package dev.turnstile.jooq;

import org.jspecify.annotations.NullMarked;
