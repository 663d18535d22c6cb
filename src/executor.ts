// The program that a node starts as an executor. Shipped code gets this very SDK as "heddle".
import "./index.js";
import { serve } from "./workers/executor/serve.js";

serve();
