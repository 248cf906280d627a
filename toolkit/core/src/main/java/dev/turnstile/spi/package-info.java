/** What a framework implements so that Turnstile uses its transactions. */
@NullMarked
package dev.turnstile.spi;

import org.jspecify.annotations.NullMarked;
