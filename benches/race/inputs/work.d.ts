/** The driver sets it. */
declare const size: number;
