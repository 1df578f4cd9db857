export const pretrainKgBert = async (options: object): Promise<object> => options;
