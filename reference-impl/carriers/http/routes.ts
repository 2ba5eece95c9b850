export const SERVICE_PATH = "/towline.v1.SessionService/";

export type Method = "Open" | "Duplex" | "Events" | "Append" | "Poll";
