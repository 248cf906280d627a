/** Names and holders of locks, for operators. */
@NullMarked
package dev.turnstile.inspect;

import org.jspecify.annotations.NullMarked;
