// The globals of the isolated world.

/** The binding that devtools.BindingName names. */
declare var sendToRecorder: (message: string) => void;

/** The functions that Go calls. */
declare var reprise: object;
